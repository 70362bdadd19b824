"""Replays real agent conversations in time order, and scores each block by what the real agent went on to open.

Each --clone is a repository that publishes its Claude Code transcripts, such as entireio/cli or
PackmindHub/context-evaluator. Every second conversation is replayed; fit_ranking.py uses the others.
"""

import argparse
import json
import os
import re
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from afterword.recall.model import Request
from afterword.session.tool_use import FileAccess, ToolUse
from afterword.workspace.undo.model import ToolCall
from driver import use_empty_data_directory
from support.user import User
from transcripts import Checkout, Turn, load_turns

SOURCE_PATH = re.compile(r"\.(go|py|tsx?|jsx?|mjs|rs|java|kt|c|h|cpp|cs|rb|php)$")
CITED_PATH = re.compile(r"^([\w./@\[\]()-]+\.\w+):\d", re.M)
QUOTE_WORD_COUNT = 10
MAX_QUIET_LENGTH = 400
MIN_RELATED_JACCARD = 0.25


@dataclass
class Expectation:
    """The ground truth for one turn."""

    turn: Turn
    root: Path
    is_first: bool
    opened_later: set[str]  # Files that the conversation has not opened yet, and will.
    first_edits: set[str]  # The existing source files of its next turn with edits.
    related: set[str]  # Earlier conversations that share its branch, or a quarter of the edited files.


def send_turn(user, conversation, turn):
    """Returns the recall result."""
    user.project.memory.refresh()
    open_turn = conversation.begin_turn(Request(turn.prompt))
    if open_turn.recall_error:
        raise open_turn.recall_error
    open_turn.confirm()
    accesses = [FileAccess(path) for path in dict.fromkeys(turn.reads + turn.edits)]
    conversation.add_opened_files(ToolUse("read", str(user.directory), accesses), open_turn)
    conversation.handle_tool_call("edit", [ToolCall(0, 0, tuple(dict.fromkeys(turn.edits)))], open_turn)
    conversation.end_turn(turn.reply, "done", open_turn)
    user.wait_for_writes(conversation)
    return open_turn.recall


def replay_turns(clone, *, offset):
    """Yields (expectation, recall result) for the conversations at `offset`, `offset` + 2 and so on."""
    name, git_directory = clone.split("=", 1)
    turns, remaining = load_turns(name, git_directory), defaultdict(list)
    selected = set(list(dict.fromkeys(turn.conversation for turn in turns))[offset::2])
    edits, branches, opened, conversations = defaultdict(set), defaultdict(set), defaultdict(set), {}
    for turn in (turns := [turn for turn in turns if turn.conversation in selected]):
        remaining[turn.conversation].append(turn)
        edits[turn.conversation].update(turn.edits)
        branches[turn.conversation] |= {turn.branch} - {"main", "master", "HEAD", "", None}

    def is_related(one, other):
        jaccard = len(edits[one] & edits[other]) / (len(edits[one] | edits[other]) or 1)
        return bool(branches[one] & branches[other]) or jaccard >= MIN_RELATED_JACCARD

    with use_empty_data_directory(), tempfile.TemporaryDirectory() as directory:
        checkout = Checkout(root := Path(directory).resolve(), git_directory)
        checkout.move_to(turns[0].time)
        with closing((user := User(root)).project):
            for turn in turns:
                checkout.move_to(turn.time)
                key, later = turn.conversation, remaining[turn.conversation]
                first_edits = next((each.edits for each in later if each.edits), [])
                expectation = Expectation(
                    turn,
                    root,
                    key not in conversations,
                    {path for each in later for path in each.reads + each.edits} - opened[key],
                    set(filter_source_files(root, first_edits)),
                    {other for other in conversations if other != key and is_related(key, other)},
                )
                conversations[key] = conversations.get(key) or user.open_conversation(key)
                yield expectation, send_turn(user, conversations[key], turn)
                opened[key].update(later.pop(0).reads + turn.edits)


def filter_source_files(root, paths):
    return [path for path in dict.fromkeys(paths) if SOURCE_PATH.search(path) and (root / path).is_file()]


def extract_phrases(text):
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(QUOTE_WORD_COUNT)), strict=False))


def score_turn(outcomes, expected, files, conversations):
    """Appends to `outcomes` the scores for citing `files` and quoting `conversations`."""
    outcomes["code_precision"] += [path in expected.opened_later for path in files]
    outcomes["memory_precision"] += [key in expected.related for key in conversations]
    if expected.is_first and expected.first_edits:
        is_named = any(path.rpartition("/")[2] in expected.turn.prompt for path in expected.first_edits)
        outcomes[f"first_edit@5_{'named' if is_named else 'unnamed'}"].append(bool(expected.first_edits & {*files[:5]}))
    if expected.is_first and expected.related:
        outcomes["memory_recall"].append(bool(expected.related & conversations))


def score_repository(clone, outcomes, baseline_outcomes, dump_file):
    """The baseline gives a first prompt the five files edited last and the previous conversation."""
    sources, edited_last, previous = defaultdict(set), [], set()
    for expected, result in replay_turns(clone, offset=0):
        turn, block = expected.turn, result.block
        quoted = {
            key for phrase in extract_phrases(block) if len(sources.get(phrase, ())) == 1 for key in sources[phrase]
        }
        cited = filter_source_files(expected.root, CITED_PATH.findall(block))
        score_turn(outcomes, expected, cited, quoted - {turn.conversation})
        outcomes["mean_chars"].append(len(block))
        if expected.is_first:
            score_turn(baseline_outcomes, expected, filter_source_files(expected.root, edited_last)[:5], previous)
        elif not (turn.reads or turn.edits or turn.delegated):
            outcomes["quiet_when_no_file"].append(len(block) <= MAX_QUIET_LENGTH)
        print(json.dumps(vars(turn) | {"block": block}), file=dump_file)
        edited_last, previous = list(dict.fromkeys([*reversed(turn.edits), *edited_last])), {turn.conversation}
        for phrase in extract_phrases(turn.prompt) | extract_phrases(turn.reply):
            sources[phrase].add(turn.conversation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clone", action="append", required=True, metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--dump", type=Path, default=os.devnull, help="write each turn and its block as a line of JSON")
    options, outcomes = parser.parse_args(), {"afterword": defaultdict(list), "baseline": defaultdict(list)}
    with options.dump.open("w") as dump_file:
        for clone in options.clone:
            score_repository(clone, outcomes["afterword"], outcomes["baseline"], dump_file)
    for system, scores in outcomes.items():
        print(system, json.dumps({name: round(mean(values), 3) for name, values in sorted(scores.items()) if values}))


if __name__ == "__main__":
    main()
