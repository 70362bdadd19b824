// Notices and failures, with the buttons for their remedies.
import type { Failure, Remedy, WebviewCommand } from "../src/chat/messages";
import { Collapsible, CommandButton, Icon } from "./controls";
import { sendRequest } from "./host";

const REMEDY_BUTTONS: Partial<Record<Remedy, [WebviewCommand, string]>> = {
  set_key: ["setKey", "Set API key"],
  top_up: ["topUp", "Top up"],
  new_conversation: ["newChat", "New conversation"],
  install: ["install", "Install"],
};

/** The runtime's messages mark code with backticks, and use no other Markdown. */
export function Notice({ type, text }: { type: "info" | "warning" | "error"; text: string }) {
  return (
    <p class={`notice ${type}`}>
      <Icon name={type} />
      <span>
        {text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
      </span>
    </p>
  );
}

export function FailureView({ failure }: { failure: Failure }) {
  return (
    <>
      <Notice type="error" text={failure.text} />
      {failure.details && (
        <Collapsible class="details" icon="output" summary="Details">
          <pre>{failure.details}</pre>
        </Collapsible>
      )}
    </>
  );
}

export function RemedyButton({ remedy }: { remedy?: Remedy }) {
  const [command, label] = (remedy && REMEDY_BUTTONS[remedy]) ?? [];
  return command && label ? (
    <CommandButton name={command} primary>
      {label}
    </CommandButton>
  ) : null;
}

export function RetryButtons({ remedy }: { remedy?: Remedy }) {
  return (
    <div class="buttons">
      <RemedyButton remedy={remedy} />
      <button
        class={remedy && remedy in REMEDY_BUTTONS ? "secondary" : "primary"}
        onClick={() => sendRequest("retry", null)}
      >
        Try again
      </button>
      {!remedy && <CommandButton name="restart">Restart</CommandButton>}
      {!remedy && <CommandButton name="showLog">Show log</CommandButton>}
    </div>
  );
}
