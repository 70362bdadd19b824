// The status area below the turns: a start-up error, or a progress indicator.
import { useEffect, useState } from "preact/hooks";
import { describeFailure } from "../src/chat/failures";
import type { ChatState } from "../src/chat/messages";
import { CommandButton, Icon } from "./controls";
import { FailureView } from "./Notice";

export function Status({ state }: { state: ChatState }) {
  const { runtime } = state;
  const failure = runtime.status === "failed" ? runtime.output : runtime.status === "running" && state.openError;
  if (failure) {
    return (
      <section class="card failure" role="alert">
        <h2>{runtime.status === "failed" ? "Afterword has stopped" : "The agent could not be started"}</h2>
        <FailureView failure={describeFailure({ message: failure })} />
        <div class="buttons">
          <CommandButton name="restart" primary>
            Restart
          </CommandButton>
          <CommandButton name="showLog">Show log</CommandButton>
          <CommandButton name="settings">Settings</CommandButton>
        </div>
      </section>
    );
  }
  if (runtime.status === "missing") {
    return (
      <section class="card">
        <h2>{runtime.isOutdated ? "Afterword was updated" : "Afterword needs its runtime"}</h2>
        {runtime.isOutdated ? (
          <p>Install its new runtime, which replaces the old one. Your memory, conversations and drafts are kept.</p>
        ) : (
          <p>
            It goes into the extension's own directory, with DeepSeek Harness. That takes about 600 MB, and more if
            Python 3.14 has to be downloaded too.
          </p>
        )}
        {runtime.error && <p role="alert">{runtime.error}</p>}
        <div class="buttons">
          <CommandButton name="install" primary>
            Install
          </CommandButton>
          <CommandButton name="settings">Use my own copy</CommandButton>
          {runtime.error && <CommandButton name="showLog">Show log</CommandButton>}
        </div>
      </section>
    );
  }
  if (runtime.status === "no folder") {
    return (
      <section class="card">
        <p>Afterword remembers by repository, so it needs a folder.</p>
        <CommandButton name="openFolder" primary>
          Open folder
        </CommandButton>
      </section>
    );
  }
  if (runtime.status === "installing") return <BusyIndicator key="installing" label="Installing" />;
  if (runtime.status === "starting" || !state.agent) return <BusyIndicator key="starting" label="Starting" />;
  return state.workingSince && state.approvals.length === 0 ? (
    <BusyIndicator key={state.workingSince} label="Working" />
  ) : null;
}

/** Harness does not stream partial messages, so the elapsed time is the only sign of progress. */
function BusyIndicator({ label }: { label: string }) {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const start = Date.now();
    const timer = setInterval(() => setSeconds(Math.round((Date.now() - start) / 1000)), 1000);
    return () => clearInterval(timer);
  }, []);
  return (
    <p class="notice busy" role="status">
      <Icon name="loading" />
      {label}…<span aria-hidden="true">{seconds > 1 && `${seconds} s`}</span>
    </p>
  );
}
