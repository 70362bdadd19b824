// The prompt editor, with its attachments, completions and the agent's options.
import type { TargetedKeyboardEvent } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import {
  type Attachment,
  type ChatState,
  IMAGE_LIMITS_MESSAGE,
  IMAGE_TYPES,
  MAX_IMAGE_BYTES,
} from "../src/chat/messages";
import { Icon, IconButton } from "./controls";
import { sendRequest, useMessages } from "./host";
import { Notice } from "./Notice";
import { UsageMeter, ConfigSelectors } from "./Options";

const ICONS = { file: "file", link: "file", selection: "selection", image: "file-media" };

interface Suggestion {
  /** Replaces the token at the caret. */
  token: string;
  description?: string;
  attachment?: Attachment;
}

export function Composer({ state, onSend }: { state: ChatState; onSend: () => void }) {
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useState("");
  const [token, setToken] = useState("");
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  const [includeEditorAttachment, setIncludeEditorAttachment] = useState(true);
  const [fileMatches, setFileMatches] = useState({ query: "", files: [] as Attachment[] });
  const [activeIndex, setActiveIndex] = useState(0);
  const [error, setError] = useState("");

  const addAttachments = (added: Attachment[]) =>
    setAttachments((current) => [
      ...current.filter((existing) => !added.some((item) => isSameAttachment(existing, item))),
      ...added,
    ]);

  useMessages((message) => {
    if (message.type === "files") setFileMatches(message);
    if (message.type !== "compose") return;
    setText((current) => [message.draft.text, current].filter(Boolean).join("\n\n"));
    addAttachments(message.draft.attachments);
    if (message.error) setError(message.error);
    if (!message.isRestored) textareaRef.current?.focus();
  });
  useEffect(() => {
    if (token.startsWith("@")) sendRequest("findFiles", token.slice(1));
    setActiveIndex(0);
  }, [token]);
  useUpdateEffect(() => sendRequest("updateDraft", { text }), text);
  useUpdateEffect(() => sendRequest("updateDraft", { attachments }), attachments);
  // A button such as Try again or Allow is removed once it is used, which would leave nothing focused.
  useEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) textareaRef.current?.focus();
  }, [state.workingSince, state.approvals.length, state.queue.length]);
  const isEmpty = !text.trim() && attachments.length === 0;

  const suggestions: Suggestion[] = token.startsWith("@")
    ? fileMatches.files
        .filter(({ label }) => label.toLowerCase().includes(token.slice(1).toLowerCase()))
        .map((attachment) => ({ token: `@${attachment.label}`, attachment }))
    : state.commands
        .map(({ name, description }) => ({ token: `/${name}`, description }))
        .filter((command) => token === text && token !== "" && command.token.startsWith(token));

  function handleInput(textarea: HTMLTextAreaElement) {
    setText(textarea.value);
    setToken(/(?:^|\s)([@/]\S*)$/.exec(textarea.value.slice(0, textarea.selectionStart).slice(-300))?.[1] ?? "");
    setError("");
  }

  function acceptSuggestion(suggestion: Suggestion) {
    const textarea = textareaRef.current!;
    textarea.setRangeText(
      `${suggestion.token} `,
      textarea.selectionStart - token.length,
      textarea.selectionStart,
      "end",
    );
    if (suggestion.attachment) addAttachments([suggestion.attachment]);
    handleInput(textarea);
  }

  function sendDraft() {
    if (isEmpty) return;
    sendRequest("send", { text: text.trim(), attachments, includeEditorAttachment });
    setText("");
    setToken("");
    setError("");
    setAttachments([]);
    onSend();
  }

  function handleKeyDown(event: TargetedKeyboardEvent<HTMLTextAreaElement>) {
    if (event.isComposing || event.shiftKey) return; // In an input method, Enter selects a candidate.
    const suggestion = suggestions[activeIndex];
    const step = { ArrowDown: 1, ArrowUp: suggestions.length - 1 }[event.key];
    if (suggestion && step !== undefined) setActiveIndex((activeIndex + step) % suggestions.length);
    else if (suggestion && (event.key === "Tab" || (event.key === "Enter" && suggestion.token !== text)))
      acceptSuggestion(suggestion);
    else if (event.key === "Enter") sendDraft();
    else if (event.key === "Escape" && suggestion) setToken("");
    else return;
    event.preventDefault();
  }

  function addImages(files: FileList | undefined) {
    for (const file of files ?? []) {
      if (!IMAGE_TYPES.includes(file.type) || file.size > MAX_IMAGE_BYTES) return setError(IMAGE_LIMITS_MESSAGE);
      const reader = new FileReader();
      reader.onload = () =>
        addAttachments([
          {
            type: "image",
            label: file.name,
            mimeType: file.type,
            base64: (reader.result as string).split(",")[1] ?? "",
          },
        ]);
      reader.readAsDataURL(file);
    }
  }

  return (
    <div class="composer">
      {suggestions.length > 0 && (
        <ul id="suggestions" role="listbox" onMouseDown={(event) => event.preventDefault()}>
          {suggestions.map((item, index) => (
            <li
              key={item.token}
              id={`suggestion-${index}`}
              class="truncated"
              role="option"
              aria-selected={index === activeIndex}
              ref={(row) => void (index === activeIndex && row?.scrollIntoView({ block: "nearest" }))}
              onClick={() => acceptSuggestion(item)}
            >
              {item.token} <span class="muted">{item.description}</span>
            </li>
          ))}
        </ul>
      )}
      <div class="chips">
        {state.folder && (
          <button
            class="chip"
            title="Start a conversation in another folder"
            onClick={() => sendRequest("runCommand", "newChat")}
          >
            <Icon name="folder" />
            <span class="truncated">{state.folder}</span>
          </button>
        )}
        {state.editorAttachment &&
          !attachments.some((item) => "uri" in item && item.uri === state.editorAttachment?.uri) && (
            <button
              class="chip"
              aria-pressed={includeEditorAttachment}
              title="Send what is in the editor as context"
              onClick={() => setIncludeEditorAttachment(!includeEditorAttachment)}
            >
              <Icon name={includeEditorAttachment ? "eye" : "eye-closed"} />
              <span class="truncated">{state.editorAttachment.label}</span>
            </button>
          )}
        {attachments.map((attachment, index) => (
          <button
            key={index}
            class="chip"
            title={`Remove ${attachment.label}`}
            onClick={() => setAttachments(attachments.filter((item) => item !== attachment))}
          >
            <Icon name={ICONS[attachment.type]} />
            <span class="truncated">{attachment.label}</span>
            <Icon name="close" />
          </button>
        ))}
        {state.usage && <UsageMeter used={state.usage.used} size={state.usage.size} />}
      </div>
      <textarea
        ref={textareaRef}
        value={text}
        aria-label="Message"
        aria-controls="suggestions"
        aria-activedescendant={suggestions[activeIndex] && `suggestion-${activeIndex}`}
        placeholder={state.workingSince ? "Queue a message" : "Ask, @ a file, or / for commands"}
        onInput={(event) => handleInput(event.currentTarget)}
        onKeyDown={handleKeyDown}
        onKeyUp={(event) => /^(Arrow(Left|Right)|Home|End)$/.test(event.key) && setToken("")}
        onClick={() => setToken("")}
        onBlur={() => setToken("")}
        onPaste={(event) => addImages(event.clipboardData?.files)}
      />
      {error && (
        <div role="alert">
          <Notice type="warning" text={error} />
        </div>
      )}
      <div class="toolbar">
        <IconButton icon="attach" label="Attach a file or an image" onClick={() => sendRequest("attach", null)} />
        <ConfigSelectors state={state} />
        {state.workingSince && (
          <IconButton icon="debug-stop" label="Stop (Esc)" onClick={() => sendRequest("runCommand", "stop")} />
        )}
        <IconButton
          icon="send"
          label={state.workingSince ? "Queue (Enter)" : "Send (Enter)"}
          disabled={isEmpty}
          onClick={sendDraft}
        />
      </div>
    </div>
  );
}

/** Runs `effect` when `value` changes, but not for its initial value. */
function useUpdateEffect(effect: () => void, value: unknown): void {
  const isMounted = useRef(false);
  useLayoutEffect(() => {
    if (isMounted.current) effect();
    isMounted.current = true;
  }, [value]);
}

/** Compares images by data, since every pasted image has the same name. */
function isSameAttachment(left: Attachment, right: Attachment): boolean {
  const getIdentity = (item: Attachment) => (item.type === "image" ? item.base64 : item.uri);
  return getIdentity(left) === getIdentity(right);
}
