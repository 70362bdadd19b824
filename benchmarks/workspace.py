"""Builds a workspace to time: real code, and a synthetic history of the given size. See docs/benchmarks.md."""

import argparse
import hashlib
import itertools
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from afterword import config
from afterword.code.languages import detect_language
from afterword.memory.catalog.vectors import split_passages
from afterword.memory.items import Anchor, Item
from afterword.memory.store.notes import NoteBody
from afterword.project import Project
from afterword.workspace.identity import find_workspace

REAL_VECTOR_COUNT = 300  # Embedding everything takes an hour. Repeated vectors cost the same to search.
SWITCHED_FILE_COUNT = 300


def run_git(root, *arguments, **options):
    identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid", "-c", "gc.auto=0"]
    return subprocess.run(["git", *identity, "-C", root, *arguments], check=True, capture_output=True, **options)


def copy_code(sources, root, lines):
    """Copies about `lines` lines of source, split equally between `sources`. If `lines` is 0, copies all files."""
    for source in sources:
        target, remaining_lines = root / source.name if sources[1:] else root, lines and lines // len(sources)
        if not lines:
            shutil.copytree(source, target, ignore=shutil.ignore_patterns(".git"))
            continue
        for file in sorted(source.rglob("*")):
            if remaining_lines > 0 and detect_language(file.name) and file.is_file() and file.stat().st_size < 500_000:
                remaining_lines -= (content := file.read_bytes()).count(b"\n")
                (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
    run_git(root, "init", "-qb", "main")


def add_history(root, count, sample_text):
    stream = []
    for number in range(count):
        definition, sentences = sample_text(3)
        message, timestamp = f"{definition.doc}\n\n{sentences}".encode(), int(time.time()) - (count - number) * 3000
        stream.append(b"commit refs/heads/main\ncommitter dev <dev@example.invalid> %d +0000\n" % timestamp)
        stream.append(b"data %d\n%s\nM 644 inline %s\n" % (len(message), message, definition.path.encode()))
        stream.append(b"data 8\n%08d\n" % number)
    run_git(root, "fast-import", "--quiet", input=b"".join(stream))


def add_other_branch(root, paths):
    run_git(root, "add", "-A")
    run_git(root, "commit", "-qm", "Release")
    run_git(root, "switch", "-qc", "other")
    for path in paths:
        (root / path).write_bytes(b"\n" + (root / path).read_bytes())
    run_git(root, "commit", "-qam", "Shift every line")
    run_git(root, "switch", "-q", "main")


def add_memory(memory, turn_count, note_count, sample_text):
    with memory.file.transaction():
        for number in range(turn_count):
            definition, prompt = sample_text(2)
            turn = memory.episodes.begin_turn(f"c{number // 5}", prompt, directory="", agent="", branch="main")
            anchors = [Anchor(definition.path), Anchor(definition.path, definition.name, "0")]
            memory.episodes.finish_turn(turn, sample_text(8)[1], "done", anchors, [definition.path])
        for _ in range(note_count):
            definition, text = sample_text(2)
            memory.notes.scopes["repository"].write_revision(None, NoteBody(text, anchors=(Anchor(definition.path),)))
    started = time.monotonic()
    memory.index_pending()
    print(f"History and memory were indexed in {time.monotonic() - started:.0f} s.")


def add_vectors(memory, sample_text):
    memory.vectors.download_model()
    model, name, catalog = memory.vectors.load_model(), memory.vectors.model, memory.catalog
    pool = itertools.cycle(
        [(model.embed(sample_text(2)[1]) * 400).astype("int8").tobytes() for _ in range(REAL_VECTOR_COUNT)]
    )
    with catalog.transaction():
        for row in memory.vectors.list_pending():
            text = catalog.fetch_value("UPDATE items SET embedded = ? WHERE id = ? RETURNING json", name, row)
            for passage in set(split_passages(Item.from_json(json.loads(text)))):
                digest = hashlib.blake2b(passage.encode(), digest_size=8).hexdigest()
                catalog.execute("INSERT INTO vectors VALUES (NULL, ?, ?, ?, ?)", row, name, digest, next(pool))
        catalog.execute("UPDATE amendments SET background = 0.5")  # Repeated vectors would give meaningless links.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new directory, in which `code` and `home` are created")
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--lines", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="1 is 10,000 commits, 5,000 turns and 1,000 notes")
    options = parser.parse_args()
    root, rng = options.out.resolve() / "code", random.Random(1)
    os.environ["AFTERWORD_HOME"] = str(options.out.resolve() / "home")
    copy_code(options.sources, root, options.lines)
    project = Project(find_workspace(root), config.load_settings())
    project.code.refresh()
    paths = sorted(path for path in project.code.list_paths() if not path.endswith(".md"))
    sampled = rng.sample(paths, min(len(paths), 6000))
    # The synthetic history is built from the code's documentation lines, so that its vocabulary is realistic.
    documented = [
        definition for path in sampled for definition in project.code.list_definitions(path) if len(definition.doc) > 30
    ]

    def sample_text(count):
        index = rng.randrange(len(documented))
        neighbors = documented[index : index + 40]
        return documented[index], " ".join(definition.doc for definition in rng.choices(neighbors, k=count))

    add_history(root, int(10_000 * options.scale), sample_text)
    add_other_branch(root, sampled[:SWITCHED_FILE_COUNT])
    add_memory(project.memory, int(5000 * options.scale), int(1000 * options.scale), sample_text)
    add_vectors(project.memory, sample_text)
    project.code.refresh()
    questions = [
        {"path": definition.path, "name": definition.name, "text": text}
        for definition, text in map(sample_text, [1, 3, 12] * 20)
    ]
    (options.out / "questions.json").write_text(json.dumps(questions))


if __name__ == "__main__":
    main()
