// Renders one turn: the prompt, the answer, tool calls and file changes.
import type { FileChange, TurnPart, ApprovalRequest, ToolCall, Turn } from "../src/chat/messages";
import { Collapsible, Icon } from "./controls";
import { sendRequest } from "./host";
import { Markdown } from "./Markdown";
import { FailureView, Notice, RemedyButton, RetryButtons } from "./Notice";
import { RecallView } from "./Recall";

const TOOL_ICONS: Record<string, string> = {
  read: "file",
  edit: "edit",
  delete: "trash",
  search: "search",
  execute: "terminal",
  fetch: "globe",
  think: "checklist",
};
const STATUS_ICONS: Record<string, string> = { pending: "loading", in_progress: "loading", failed: "error" };
const PLAN_ICONS: Record<string, string> = { completed: "pass-filled", in_progress: "arrow-circle-right" };

interface Props {
  turn: Turn;
  forgottenRefs: string[];
  isIdle: boolean;
  canRetry: boolean;
}

export function TurnView({ turn, forgottenRefs, isIdle, canRetry }: Props) {
  const failure = turn.parts.findLast((part) => part.type === "error");
  const { id: turnId, undoAction: operation } = turn;
  return (
    <article id={`turn-${turnId}`} data-turn-id={turnId} tabIndex={-1}>
      {(turn.prompt || turn.attachments.length > 0) && <PromptView turn={turn} />}
      {turn.parts.map((part, index) => (
        <PartView key={index} part={part} forgottenRefs={forgottenRefs} />
      ))}
      {canRetry && failure && <RetryButtons remedy={failure.remedy} />}
      {operation && (
        <button
          class="link undo"
          disabled={!isIdle}
          // The second click of a double click would otherwise reverse the first.
          onClick={({ detail }) => detail < 2 && sendRequest("restoreFiles", { turnId, operation })}
        >
          <Icon name={operation === "undo" ? "discard" : "redo"} />
          {operation === "undo" ? "Undo this turn's edits" : "Redo this turn's edits"}
        </button>
      )}
      {turn.undoResult && <Notice {...turn.undoResult} />}
    </article>
  );
}

function PromptView({ turn: { prompt, attachments } }: { turn: Turn }) {
  return (
    <div class="prompt">
      {prompt && <p>{prompt}</p>}
      {attachments.length > 0 && (
        <div class="muted attachments">
          <Icon name="attach" />
          {attachments.map(({ label, uri }, index) => (
            <button
              key={index}
              class={uri ? "link truncated" : "truncated"}
              disabled={!uri}
              onClick={() => uri && sendRequest("openAttachment", uri)}
            >
              {label}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

export function ApprovalView({ approval }: { approval: ApprovalRequest }) {
  return (
    <section class="card approval" role="alert">
      <h2>{approval.title}</h2>
      {approval.detail && <p class="detail">{approval.detail}</p>}
      {approval.changes.map((change) => (
        <ChangeView key={change.id} change={change} />
      ))}
      <div class="buttons">
        {approval.options.map(({ id, name, primary }) => (
          <button
            key={id}
            class={primary ? "primary" : "secondary"}
            onClick={() => sendRequest("answerApproval", { approvalId: approval.id, option: id })}
          >
            {name}
          </button>
        ))}
      </div>
    </section>
  );
}

function PartView({ part, forgottenRefs }: { part: TurnPart; forgottenRefs: string[] }) {
  switch (part.type) {
    case "answer":
      return <Markdown text={part.text} />;
    case "thought":
      return (
        <Collapsible class="thought" icon="lightbulb" summary="Thinking">
          <Markdown text={part.text} />
        </Collapsible>
      );
    case "memory":
      return <RecallView stage={part.stage} summary={part.summary} items={part.items} forgotten={forgottenRefs} />;
    case "tool":
      return <ToolView tool={part} />;
    case "plan":
      return (
        <ul class="plan" aria-label="Plan">
          {part.entries.map(({ content, status }, index) => (
            <li key={index} class={status} aria-label={`${content}: ${status.replace("_", " ")}`}>
              <Icon name={PLAN_ICONS[status] ?? "circle-large"} />
              {content}
            </li>
          ))}
        </ul>
      );
    case "error":
      return <FailureView failure={part} />;
    default:
      return (
        <>
          <Notice {...part} />
          <RemedyButton remedy={part.remedy} />
        </>
      );
  }
}

function ToolView({ tool }: { tool: ToolCall }) {
  if (tool.status === "completed" && tool.changes.length > 0) {
    return (
      <>
        {tool.changes.map((change) => (
          <ChangeView key={change.id} change={change} />
        ))}
      </>
    );
  }
  const icon = STATUS_ICONS[tool.status] ?? TOOL_ICONS[tool.kind] ?? "tools";
  return (
    <Collapsible
      class={`tool ${tool.status}`}
      icon={icon}
      summary={
        tool.title.replaceAll(/`([^`]+)`/g, tool.kind === "execute" ? "$&" : "$1") +
        (tool.status === "failed" ? " (failed)" : "")
      }
    >
      {tool.locations.map((location) => (
        <button key={location.path} class="link truncated" onClick={() => sendRequest("openFile", location)}>
          {location.path}
        </button>
      ))}
      {(tool.output || tool.locations.length === 0) && <pre>{tool.output || "No output."}</pre>}
    </Collapsible>
  );
}

function ChangeView({ change }: { change: FileChange }) {
  const hiddenLineCount = change.added + change.removed - change.preview.length;
  return (
    <div class="file-change">
      <button
        title="Open the diff"
        aria-label={`Open the diff of ${change.name}`}
        onClick={() => sendRequest("showDiff", change.id)}
      >
        <Icon name="diff" />
        <span class="truncated">{change.name}</span>
        {change.added > 0 && <span class="added">+{change.added}</span>}
        {change.removed > 0 && <span class="removed">−{change.removed}</span>}
      </button>
      {change.preview.length > 0 && (
        <pre>
          {change.preview.map((line, index) =>
            line.startsWith("+") ? <ins key={index}>{line}</ins> : <del key={index}>{line}</del>,
          )}
          {hiddenLineCount > 0 && <span class="muted">… {hiddenLineCount} more</span>}
        </pre>
      )}
    </div>
  );
}
