"""Measures whether a rule from an old chat or commit is recalled, and whether unrelated prompts get no memory.

TASKS is a JSON list. Each task has `source` (history, conversation or amended), `module`, `function`, `report` and
`reworded`; then `commit` and `regression` (two messages), or `chats` (lists of [prompt, answer]) and `facts` (patterns
that a whole recall must match). NOISE has decoy `chats`, and `commits` with `date`, `subject`, `body` and `files`.
"""

import argparse
import json
import re
import shutil
import tempfile
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import mean

from driver import download_release, start_proxy, use_empty_data_directory
from support.peers import run_afterword
from workspace import run_git

HOST = "boltons"
MAX_POINTER_PHRASES = 60  # Six-word phrases: enough for three pointers.


def build_repository(root, noise, tasks):
    """Creates the host library with its real commit messages, and inserts each task's module and commits."""
    commits = [
        (
            datetime.fromisoformat(commit["date"]).timestamp(),
            f"{commit['subject']}\n\n{commit['body']}",
            commit["files"],
        )
        for commit in noise
    ]
    for number, task in enumerate(task for task in tasks if "commit" in task):
        timestamp = commits[20 + 15 * number][0]
        commits += [
            (timestamp, task["commit"], [task["module"]]),
            (timestamp + 86400, task["regression"], [task["module"]]),
        ]
    stream = []
    for number, (timestamp, message, paths) in enumerate(sorted(commits)):
        stream.append(b"commit refs/heads/main\ncommitter dev <dev@example.invalid> %d +0000\n" % timestamp)
        stream.append(b"data %d\n%s\n" % (len(message.encode()), message.encode()))
        stream += [b"M 644 inline %s\ndata 8\n%08d\n" % (path.encode(), number) for path in paths]
    shutil.copytree(download_release(f"{HOST}==25.0.0"), root, ignore=shutil.ignore_patterns(".git"))
    run_git(root, "init", "-qb", "main")
    run_git(root, "fast-import", "--quiet", input=b"".join(stream))
    for task in tasks:
        if not (module := root / task["module"]).exists():
            module.parent.mkdir(exist_ok=True)
            module.write_text(f"def {task['function']}(*args): ...\n" if task["function"] else "")
    run_git(root, "add", "-A")
    run_git(root, "commit", "-qm", "Release")


def record_conversations(root, decoys, tasks):
    """Interleaves each task's chats with the decoys, with an amendment 50 chats after its original."""
    ordered_chats = [(position, chat, None) for position, chat in enumerate(decoys)]
    for number, task in enumerate(tasks):
        ordered_chats += [
            (3 * number + 50 * chat_index + 0.5, chat, task["module"]) for chat_index, chat in enumerate(task["chats"])
        ]
    run_afterword(root, "index")
    with start_proxy(root, record=True) as proxy:
        for _, chat, module in sorted(ordered_chats, key=lambda entry: entry[0]):
            session = proxy.editor.new_session()
            for turn, (prompt, answer) in enumerate(chat, 1):
                proxy.prompt(prompt, session, answer=answer, edit=module if turn == len(chat) else None)
    run_afterword(root, "index")


def split_words(text):
    return re.findall(r"\w+", text.lower())


def extract_phrases(*texts):
    tokens = split_words(" ".join(texts))
    return set(zip(*(tokens[start:] for start in range(6)), strict=False))


def extract_task_phrases(task):
    return extract_phrases(task.get("commit", ""), *(text for chat in task["chats"] for pair in chat for text in pair))


def is_fully_recalled(task, injected):
    if "commit" in task:
        return mean(word in split_words(injected) for word in set(split_words(task["commit"]))) >= 0.9
    return all(re.search(fact, " ".join(injected.split()), re.I) for fact in task["facts"])


def score_tasks(proxy, tasks, outcomes):
    for task in tasks:
        outcomes["by_report"].append(is_fully_recalled(task, proxy.prompt(task["report"])))
        injected, unique_phrases = (
            proxy.prompt(task["reworded"]),
            extract_task_phrases(task).difference(
                *(extract_task_phrases(other) for other in tasks if other is not task)
            ),
        )
        outcomes["by_other_words"].append(
            is_fully_recalled(task, injected) or bool(extract_phrases(injected) & unique_phrases)
        )
        outcomes["by_other_words_whole"].append(is_fully_recalled(task, injected))
        if not task["module"].startswith(HOST):
            outcomes["by_file"].append(is_fully_recalled(task, proxy.prompt("Tidy this up.", attach=task["module"])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("noise", type=Path)
    options = parser.parse_args()
    all_tasks, noise, outcomes = (
        json.loads(options.tasks.read_text()),
        json.loads(options.noise.read_text()),
        defaultdict(list),
    )
    for source in ("history", "conversation", "amended"):  # Separately: one rule has several sources.
        tasks = [task for task in all_tasks if task["source"] == source]
        with use_empty_data_directory(), tempfile.TemporaryDirectory() as temporary_directory:
            build_repository(root := Path(temporary_directory).resolve() / "host", noise["commits"], tasks)
            record_conversations(root, noise["chats"], tasks)
            with start_proxy(root) as proxy:
                score_tasks(proxy, tasks, outcomes)
                if source == "amended":  # This source has the fewest stored rules.
                    stored = extract_task_phrases(noise).union(
                        *map(extract_task_phrases, tasks),
                        *(extract_phrases(commit["subject"], commit["body"]) for commit in noise["commits"]),
                    )
                    known = (HOST, *(task["module"].partition("/")[0] for task in tasks))
                    unknown = [task for task in all_tasks if "commit" in task and not task["module"].startswith(known)]
                    for text in (task[field] for task in unknown for field in ("report", "reworded")):
                        outcomes["quiet_when_unknown"].append(
                            len(extract_phrases(proxy.prompt(text)) & stored) <= MAX_POINTER_PHRASES
                        )
    print(json.dumps({name: round(mean(passed), 3) for name, passed in outcomes.items()}))


if __name__ == "__main__":
    main()
