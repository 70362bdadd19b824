"""Claude Code's project directories, and the notes of its auto memory."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from afterword.memory.transfer.agents.base import AgentImporter, NoteReader
from afterword.memory.transfer.agents.claude_code_transcripts import open_transcript
from afterword.memory.transfer.agents.json_entries import read_json_object
from afterword.memory.transfer.agents.note_files import (
    list_markdown_files,
    parse_lenient_front_matter,
    split_into_notes,
)
from afterword.memory.transfer.markdown_notes import INDEX_FILE_NAME, ImportedNote
from afterword.memory.transfer.transcripts import TranscriptSource, WorkTrees

_INDEX_LINE = re.compile(r"\s*[-*] *\[.*\]\(.*\.md\)")
_SLUG_LENGTH = 200


class ClaudeCodeImporter(AgentImporter):
    title = "Claude Code"

    def get_default_directory(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    def list_note_files(self, directory: Path, trees: WorkTrees) -> Iterator[tuple[list[Path], NoteReader]]:
        note_directories = [project / "memory" for project in _find_projects(directory, trees)]
        configured = read_json_object(directory / "settings.json").get("autoMemoryDirectory")
        if configured and isinstance(configured, str):
            note_directories.append(Path(configured).expanduser())
        for each in note_directories:
            yield [*list_markdown_files(each), *each.glob(INDEX_FILE_NAME)], _read_notes

    def list_transcripts(self, directory: Path) -> Iterator[TranscriptSource]:
        return map(open_transcript, sorted(directory.glob("projects/*/*.jsonl")))

    def list_repository_transcripts(self, directory: Path, trees: WorkTrees) -> list[TranscriptSource]:
        """Includes a transcript that has no `cwd`, so that the import reports it."""
        files = sorted(file for project in _find_projects(directory, trees) for file in project.glob("*.jsonl"))
        return [each for each in map(open_transcript, files) if not each.directory or trees.find_tree(each.directory)]


def _find_projects(config: Path, trees: WorkTrees) -> list[Path]:
    """Includes subdirectories. Slugs are ambiguous (`a-b` and `a/b`), so a transcript's `cwd` must confirm them."""
    projects = set()
    for root in trees.roots:
        slug = re.sub(r"[^A-Za-z0-9]", "-", str(root))
        for project in (config / "projects").glob(f"{slug[:_SLUG_LENGTH]}*"):
            directories = [path for file in project.glob("*.jsonl") if (path := open_transcript(file).directory)]
            # Claude Code deletes old transcripts. Without any, rely on the directory name.
            is_name_match = project.name == slug or len(slug) > _SLUG_LENGTH
            if any(map(trees.find_tree, directories)) if directories else is_name_match:
                projects.add(project)
    return sorted(projects)


def _read_notes(file: Path, text: str) -> Iterator[ImportedNote]:
    front_matter, content = parse_lenient_front_matter(text)
    for part, prose in _split_index_sections(content).items() if file.name == INDEX_FILE_NAME else [("", content)]:
        yield from split_into_notes(part, prose, front_matter, ClaudeCodeImporter.title, "repository")


def _split_index_sections(index: str) -> dict[str, str]:
    """Returns the prose sections of a legacy index. Each keeps its heading, which may be a negation such as "Never"."""
    heading, is_fenced, lines = "", False, defaultdict(list)
    for line in index.splitlines():
        is_fenced ^= line.lstrip().startswith("```")
        if re.match(r"#+ ", line) and not is_fenced:
            heading = line.strip()
        elif not _INDEX_LINE.match(line):
            lines[heading].append(line)
    return {heading: "\n".join([heading, *prose]) for heading, prose in lines.items() if "".join(prose).strip()}
