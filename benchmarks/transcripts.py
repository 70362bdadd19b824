"""Reads the Claude Code transcripts that a repository publishes on its `entire/checkpoints/v1` branch."""

import bisect
import json
import re
from dataclasses import dataclass, field
from datetime import datetime

from driver import CACHE
from workspace import run_git

BRANCH = "entire/checkpoints/v1"
GENERATED_PROMPT = re.compile(
    r"<[a-z]|\[Request interrupted|This session is being continued|Caveat:|Base directory for"
)
EDIT_TOOLS, SEARCH_TOOLS = {"Edit", "MultiEdit", "Write"}, {"Task", "Agent", "Grep", "Glob"}


@dataclass
class Turn:
    id: str
    conversation: str  # The id of its conversation's first turn.
    time: float
    branch: str | None
    prompt: str
    reply: str = ""
    reads: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    delegated: bool = False  # The agent searched or started a subagent, so it may have opened other files.


def read_git(directory, *arguments, stdin=""):
    return run_git(directory, *arguments, input=stdin.encode()).stdout.decode(errors="replace")


def parse_turns(transcript):
    turns, root = [], None
    for line in transcript.split("\n"):
        try:
            entry = json.loads(line)
            root, role, content = root or f"{entry['cwd']}/", entry["type"], entry["message"].get("content") or ""
            turn_id, timestamp = entry["uuid"], datetime.fromisoformat(entry["timestamp"]).timestamp()
        except ValueError, KeyError, TypeError:
            continue
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text").strip()
        if entry.get("isSidechain"):
            continue
        if role == "user" and text and not entry.get("isMeta") and not GENERATED_PROMPT.match(text):
            turns.append(Turn(turn_id, "", timestamp, entry.get("gitBranch"), text))
        elif role != "user" and turns:
            turns[-1].reply += text and f"{text}\n\n"
            for call in (block for block in blocks if block["type"] == "tool_use"):
                turns[-1].delegated |= call["name"] in SEARCH_TOOLS
                path = str(call["input"].get("file_path", ""))
                if path.startswith(root) and call["name"] in {"Read", *EDIT_TOOLS}:
                    (turns[-1].reads if call["name"] == "Read" else turns[-1].edits).append(path.removeprefix(root))
    return [turn for turn in turns if turn.reply or turn.edits]


def load_turns(name, git_directory):
    """Returns each distinct turn in time order. Each commit saves a transcript again, so the largest is read first."""
    cache_path = CACHE / f"{name.replace('/', '-')}-turns.json"
    if not cache_path.exists():
        blob_ids = re.findall(r"blob (\w+)\t.*full\.jsonl$", read_git(git_directory, "ls-tree", "-r", BRANCH), re.M)
        listing = read_git(git_directory, "cat-file", "--batch-check", stdin="\n".join(sorted(set(blob_ids))))
        turns = {}
        for blob_id, _ in sorted(re.findall(r"(\w+) blob (\d+)", listing), key=lambda row: -int(row[1])):
            for turn in (parsed := parse_turns(read_git(git_directory, "cat-file", "blob", blob_id))):
                turn.conversation = parsed[0].id
                turns.setdefault(turn.id, turn)
        CACHE.mkdir(exist_ok=True)
        cache_path.write_text(json.dumps(sorted(turns.values(), key=lambda turn: turn.time), default=vars))
    return [Turn(**fields) for fields in json.loads(cache_path.read_text())]


class Checkout:
    """A work tree that follows the main branch of `git_directory`. It has no refs, so later commits are invisible."""

    def __init__(self, root, git_directory):
        self.root, self._commit = root, None
        log = read_git(git_directory, "log", "--first-parent", "--format=%ct %H", "HEAD")
        self._commits = sorted((int(timestamp), commit) for timestamp, commit in map(str.split, log.splitlines()))
        run_git(root, "init", "-q")
        objects = read_git(git_directory, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (root / ".git/objects/info/alternates").write_text(objects)
        (root / ".git/info").mkdir(exist_ok=True)

    def move_to(self, timestamp):
        commit = self._commits[max(0, bisect.bisect(self._commits, (timestamp, "")) - 1)][1]
        if commit != self._commit:
            files = re.findall(r"blob (\w+)\t([^\0]+)", read_git(self.root, "ls-tree", "-rz", commit))
            listing = read_git(self.root, "cat-file", "--batch-check", stdin="\n".join(blob for blob, _ in files))
            missing = set(re.findall(r"(\w+) missing", listing))  # A partial clone lacks its largest files.
            patterns = ["/*", *(f"!/{path}" for blob, path in files if blob in missing)]
            (self.root / ".git/info/sparse-checkout").write_text("\n".join(patterns))
            run_git(self.root, "-c", "core.sparseCheckout=true", "checkout", "-qf", "--detach", commit)
            self._commit = commit
