// The agent's configuration selectors, such as model and effort, and its context usage.
import type { ChatState } from "../src/chat/messages";
import { sendRequest } from "./host";

const compactNumber = new Intl.NumberFormat("en", { notation: "compact" });

export function ConfigSelectors({ state: { selectors, agent } }: { state: ChatState }) {
  return (
    <div class="selectors">
      {agent?.builtIn && (
        <button class="link" onClick={() => sendRequest("runCommand", "setKey")}>
          Set API key
        </button>
      )}
      {selectors.map(({ id, name, value, options }) => (
        <select
          key={id}
          aria-label={name}
          title={name}
          value={value}
          onChange={(event) => sendRequest("setConfigOption", { id, value: event.currentTarget.value })}
        >
          {options.map((option) => (
            <option key={option.value} value={option.value}>
              {option.name}
            </option>
          ))}
        </select>
      ))}
    </div>
  );
}

export function UsageMeter({ used, size }: { used: number; size: number }) {
  const label = `Context: ${compactNumber.format(used)} of ${compactNumber.format(size)} tokens`;
  return (
    <span class="meter" role="meter" title={label} aria-label={label} aria-valuenow={used} aria-valuemax={size}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={size} stroke-dasharray={`${used} ${size}`} />
      </svg>
      {compactNumber.format(used)}
    </span>
  );
}
