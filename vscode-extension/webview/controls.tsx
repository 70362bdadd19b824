// Controls shared by the webview's components.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { WebviewCommand } from "../src/chat/messages";
import { sendRequest } from "./host";

export function Icon({ name }: { name: string }) {
  return (
    <i class={`codicon codicon-${name} ${name === "loading" ? "codicon-modifier-spin" : ""}`} aria-hidden="true" />
  );
}

export function IconButton(props: { icon: string; label: string; onClick: () => void; disabled?: boolean }) {
  return (
    <button class="icon" title={props.label} aria-label={props.label} onClick={props.onClick} disabled={props.disabled}>
      <Icon name={props.icon} />
    </button>
  );
}

export function CommandButton(props: { name: WebviewCommand; primary?: boolean; children: string }) {
  return (
    <button class={props.primary ? "primary" : "secondary"} onClick={() => sendRequest("runCommand", props.name)}>
      {props.children}
    </button>
  );
}

/** A disclosure widget. `children` are rendered only while it is open. */
export function Collapsible(props: {
  class: string;
  icon: string;
  summary: string;
  isInitiallyOpen?: boolean;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(props.isInitiallyOpen ?? false);
  return (
    <details class={props.class} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary title={props.summary}>
        <Icon name={props.icon} />
        <span class="truncated">{props.summary}</span>
        <Icon name={open ? "chevron-down" : "chevron-right"} />
      </summary>
      {open && <div class="collapsible-body">{props.children}</div>}
    </details>
  );
}
