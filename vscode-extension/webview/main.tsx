// The chat webview's entry point.
import "@vscode/codicons/dist/codicon.css";
import { render } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { ChatState, Turn } from "../src/chat/messages";
import { Composer } from "./Composer";
import { IconButton } from "./controls";
import { sendRequest, useMessages } from "./host";
import { Status } from "./Status";
import { ApprovalView, TurnView } from "./Turn";
import "./base.css";
import "./turns.css";
import "./composer.css";

const AUTO_SCROLL_THRESHOLD = 40; // Pixels.

function App() {
  const [{ state, turns }, setContent] = useState<{ state: ChatState; turns: Turn[] }>({
    state: {
      runtime: { status: "starting" },
      turnIds: [],
      hiddenTurnCount: 0,
      approvals: [],
      queue: [],
      forgottenRefs: [],
      selectors: [],
      commands: [],
    },
    turns: [],
  });
  const [revealed, setRevealed] = useState<{ turnId: number }>();
  useMessages((message) => {
    if (message.type === "reveal") setRevealed(message);
    if (message.type !== "state") return;
    setContent((previous) => {
      const turnsById = new Map([...previous.turns, ...message.changedTurns].map((turn) => [turn.id, turn]));
      return { state: message.state, turns: message.state.turnIds.flatMap((id) => turnsById.get(id) ?? []) };
    });
  });
  useEffect(() => {
    sendRequest("ready", null);
    // The composer prevents the default when Escape closes its suggestions.
    document.addEventListener("keydown", ({ key, defaultPrevented, isComposing }) => {
      if (key === "Escape" && !defaultPrevented && !isComposing) sendRequest("runCommand", "stop");
    });
  }, []);

  // Scroll to new output, unless the user has scrolled up.
  const scrollContainer = useRef<HTMLElement>(null);
  const isAutoScrolling = useRef(true);
  const lastTurn = turns.at(-1);
  const scrollToEnd = () =>
    void (isAutoScrolling.current && scrollContainer.current?.scrollTo(0, scrollContainer.current.scrollHeight));
  useLayoutEffect(scrollToEnd, [
    lastTurn,
    state.approvals.length,
    state.workingSince,
    state.runtime.status,
    !state.agent,
  ]);
  useEffect(() => new ResizeObserver(scrollToEnd).observe(scrollContainer.current!), []);

  // Keep the previously first turn in view when earlier turns are inserted above it.
  const scrollAnchor = useRef<Element | null>(null);
  const showEarlier = () => {
    scrollAnchor.current = scrollContainer.current!.querySelector("article");
    sendRequest("showEarlierTurns", null);
  };
  useLayoutEffect(() => {
    scrollAnchor.current?.scrollIntoView();
    scrollAnchor.current = null;
  }, [state.hiddenTurnCount]);

  useLayoutEffect(() => {
    const article = revealed && document.getElementById(`turn-${revealed.turnId}`);
    if (!article) return;
    isAutoScrolling.current = false;
    article.focus();
    article.scrollIntoView();
  }, [revealed]);
  const lastPromptTurn = turns.findLast(({ sessionId }) => sessionId);

  return (
    <>
      <main
        ref={scrollContainer}
        tabIndex={0}
        aria-live="polite"
        aria-label="Conversation"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          (isAutoScrolling.current = scrollHeight - scrollTop - clientHeight < AUTO_SCROLL_THRESHOLD)
        }
      >
        {state.hiddenTurnCount > 0 && (
          <button class="link show-earlier" onClick={showEarlier}>
            Show earlier turns ({state.hiddenTurnCount})
          </button>
        )}
        {state.agent && !state.workingSince && !turns.some(({ prompt, sessionId }) => prompt || sessionId) && (
          <Welcome />
        )}
        {turns.map((turn) => (
          <MemoizedTurn key={turn.id} turn={turn} state={state} isLast={turn === lastPromptTurn} />
        ))}
        {state.approvals.map((approval) => (
          <ApprovalView key={approval.id} approval={approval} />
        ))}
        <Status state={state} />
      </main>
      <ul class="queue" aria-label="Queued messages">
        {state.queue.map(({ text, isPaused }, index) => (
          <li key={index}>
            <span class="muted">{isPaused ? "Paused" : "Queued"}</span>
            <span class="truncated">{text}</span>
            {!state.workingSince && (
              <IconButton icon="send" label="Send now" onClick={() => sendRequest("dequeue", { index, send: true })} />
            )}
            <IconButton icon="edit" label="Take back" onClick={() => sendRequest("dequeue", { index, send: false })} />
          </li>
        ))}
      </ul>
      <Composer state={state} onSend={() => (isAutoScrolling.current = true)} />
    </>
  );
}

/** Re-renders only when the turn or its actions change. */
function MemoizedTurn({ turn, state, isLast }: { turn: Turn; state: ChatState; isLast: boolean }) {
  const isIdle = !state.workingSince && state.runtime.status === "running";
  const canRetry = isIdle && isLast;
  return useMemo(
    () => <TurnView turn={turn} forgottenRefs={state.forgottenRefs} isIdle={isIdle} canRetry={canRetry} />,
    [turn, state.forgottenRefs.join(), isIdle, canRetry],
  );
}

function Welcome() {
  return (
    <section class="welcome">
      <h2>Ask about this workspace</h2>
      <p>
        Each prompt goes with the signatures and past decisions that bear on it. You see which, and can correct them.
      </p>
      <p>Start a message with “Remember that” to save a rule.</p>
      <button class="link" onClick={() => sendRequest("runCommand", "getStarted")}>
        Get started
      </button>
    </section>
  );
}

render(<App />, document.body);
