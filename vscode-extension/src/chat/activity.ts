// Converts the runtime's `_meta.afterword` to turn parts: what was recalled, delivered or kept, and remedies.
import type { RecalledItem, Remedy, TurnPart } from "./messages";

export interface RuntimeMeta {
  recalled?: RecalledItem[];
  warnings?: string[];
  trigger?: { toolCallId: string; subagent: string };
  kept?: { ref: string; text: string; byAgent?: boolean }[];
  remedy?: Remedy;
}

/** `triggerTitle` is the title of the tool call that a delivery follows. */
export function buildRecallParts(title: string, meta: RuntimeMeta, triggerTitle?: string): TurnPart[] {
  const { recalled: items = [], warnings = [], trigger } = meta;
  // The title starts with the warnings, which would be cut off on one line.
  const parts = warnings.map((text): TurnPart => ({ type: "warning", text }));
  let summary = /Recalled \d.*/.exec(title)?.[0].replaceAll("`", "") ?? "Recalled";
  if (trigger) {
    summary = summary.replace("Recalled", "Delivered");
    if (trigger.subagent) summary += " to a subagent";
    else if (triggerTitle) summary = `${summary.replace(/ on .*/, "")} after “${triggerTitle}”`;
  }
  return items.length
    ? [...parts, { type: "memory", stage: trigger ? "delivered" : "recalled", summary, items }]
    : parts;
}

export function buildKeptPart(kept: NonNullable<RuntimeMeta["kept"]>): TurnPart {
  const items = kept.map(({ ref, text, byAgent }): RecalledItem => {
    const noteReason = byAgent ? "The agent saved it with its remember tool." : "You asked to remember it.";
    const reason = ref.startsWith("note:") ? noteReason : "Your message states it as a decision.";
    const why = `${reason} It is given to the agent when a later prompt or file concerns it.`;
    return { ref, section: "kept", title: text, why, path: "", line: 0, scores: {}, text: "" };
  });
  return { type: "memory", stage: "kept", summary: "Kept from this turn", items };
}
