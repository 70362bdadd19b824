"""Measures recall in Chinese on chinese.json. Each rule is recorded in a separate conversation."""

import json
import os
import sys
import tempfile
from pathlib import Path

from support.user import User


def recall_matches(user, text):
    """Omits the standing rules, which open every conversation."""
    return "\n".join(entry.text for entry in user.preview_recall(text).entries if entry.section != "rules")


def main():
    cases = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as data_directory:
        os.environ["AFTERWORD_HOME"] = data_directory
        if sys.argv[1:]:
            Path(data_directory, "config.toml").write_text(f"embedding_model = {json.dumps(sys.argv[1])}")
        user = User(Path(directory))
        for rule, *_ in cases["rules"]:
            user.run_conversation((rule, "好的，按这个来。"))
        opening = user.preview_recall("").block
        matched_rules = [case for case in cases["rules"] if case[0][:12] not in opening]
        print(f"{len(cases['rules']) - len(matched_rules)} rules open every conversation")
        for name, column in (("same words", 1), ("other words", 2)):
            full_count = sum(case[0] in user.recall_memory_text(case[column]) for case in matched_rules)
            any_count = sum(case[0][:12] in recall_matches(user, case[column]) for case in matched_rules)
            print(f"{name}: {full_count} whole, {any_count} whole or pointed at, of {len(matched_rules)}")
        empty_count = sum(not recall_matches(user, text) for text in cases["unrelated"])
        print(f"unrelated: {empty_count} got nothing, of {len(cases['unrelated'])}")


if __name__ == "__main__":
    main()
