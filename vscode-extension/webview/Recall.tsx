// The items that were recalled, delivered or kept, with actions to open, explain and reject each.
import { useState } from "preact/hooks";
import type { MemoryStage, RecalledItem } from "../src/chat/messages";
import { canForget, getMemoryIcon, isMemoryRef } from "../src/runtime/operations";
import { Collapsible, Icon } from "./controls";
import { findTurnId, sendRequest } from "./host";

const SECTION_BADGES: Record<string, string> = { pinned: "pinned", pointer: "pointer only" };
const STAGE_ICONS: Record<MemoryStage, string> = { recalled: "bookmark", delivered: "bookmark", kept: "save" };

export function RecallView({
  stage,
  summary,
  items,
  forgotten,
}: {
  stage: MemoryStage;
  summary: string;
  items: RecalledItem[];
  forgotten: string[];
}) {
  // A note can appear twice: in the conversation's initial list, and in full. Keep the last, which has more detail.
  const uniqueItems = items.filter(
    ({ ref }, index) => !isMemoryRef(ref) || items.findLastIndex((other) => other.ref === ref) === index,
  );
  return (
    <Collapsible
      class={`recall ${stage}`}
      icon={STAGE_ICONS[stage]}
      summary={summary}
      isInitiallyOpen={stage === "kept"}
    >
      <ul>
        {uniqueItems.map((item, index) => (
          <RecalledItemView key={index} item={item} forgotten={forgotten.includes(item.ref)} />
        ))}
      </ul>
    </Collapsible>
  );
}

function RecalledItemView({ item, forgotten }: { item: RecalledItem; forgotten: boolean }) {
  const [isExplained, setIsExplained] = useState(false);
  const { ref, path, line } = item;
  const openFile = ({ target }: Event) =>
    sendRequest("openFile", { path, line, isFromRepositoryRoot: true, turnId: findTurnId(target as Element) });
  const scores = Object.entries(item.scores).map(([name, value]) => `${name} ${value}`);
  const badge = item.text.includes("(unsaved in the editor)")
    ? "unsaved"
    : /^Check: /m.test(item.text)
      ? "code changed since"
      : SECTION_BADGES[item.section];
  return (
    <li class={forgotten ? "forgotten" : ""}>
      <Icon name={isMemoryRef(ref) ? getMemoryIcon(ref) : "symbol-method"} />
      <div>
        <button
          class="title"
          disabled={!isMemoryRef(ref) && !path}
          onClick={isMemoryRef(ref) ? () => sendRequest("openMemory", ref) : openFile}
        >
          {item.title}
        </button>
        <div class="actions">
          {path && (
            <button class="link truncated" title={`Go to ${path}`} onClick={openFile}>
              {path}
              {line > 0 && `:${line}`}
            </button>
          )}
          <button class="link" aria-expanded={isExplained} onClick={() => setIsExplained(!isExplained)}>
            Why
          </button>
          {canForget(ref) && (
            <button class="link" onClick={() => sendRequest("forget", { ref, restore: forgotten })}>
              {forgotten ? "Restore" : ref.startsWith("decision:") ? "Not a decision" : "Forget"}
            </button>
          )}
          {badge && <span class="muted">{badge}</span>}
        </div>
        {isExplained && (
          <div class="explanation">
            <p>{item.why}</p>
            {scores.length > 0 && <p class="muted">{scores.join(" · ")}</p>}
            {item.text && <pre aria-label="What the agent was given">{item.text}</pre>}
          </div>
        )}
      </div>
    </li>
  );
}
