"""Knowledge pages: a Markdown summary of a directory, built on request from the index and memory."""

import re
from collections import Counter
from collections.abc import Iterable

from afterword.code.model import Definition
from afterword.code.parsing.facts import is_test_path
from afterword.errors import NotFound
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.decisions.standing import get_standing
from afterword.memory.items import Item, format_date
from afterword.project import Project
from afterword.recall.standing_lines import render_standing
from afterword.text.block import escape_line
from afterword.text.markdown import escape_markdown, format_inline_code
from afterword.text.tokenizer import truncate_line

MIN_FILES = 3
MAX_PAGES = 40
MAX_SAMPLED_FILES = 400  # Files whose imports are resolved. Enough to find the most imported files and directories.
MAX_KEY_FILES, MAX_KEY_DEFINITIONS, MAX_LIST_ITEMS = 10, 5, 10


def list_main_directories(project: Project) -> list[str]:
    """Returns ".", the top-level directories, and the children of any directory with over a third of the files."""
    paths = _list_source_paths(project, "")
    file_counts = Counter(
        "/".join(parts[:depth]) for path in paths for parts in [path.split("/")] for depth in range(1, len(parts))
    )
    directories = [
        directory
        for directory, file_count in file_counts.most_common()
        if file_count >= MIN_FILES
        and ("/" not in directory or file_counts[directory.rpartition("/")[0]] > len(paths) / 3)
    ]
    return [".", *sorted(directories[:MAX_PAGES])]


def render_page(project: Project, directory: str, *, shared_only: bool = False) -> str:
    prefix = "" if directory in ("", ".") else f"{directory}/"
    paths = _list_source_paths(project, prefix)
    if prefix and not paths:
        raise NotFound(directory, list_main_directories(project)[1:6])
    graph, view = project.code.create_graph(), project.memory.get_view(shared_only=shared_only)
    import_counts = Counter(
        target for path in paths[:: len(paths) // MAX_SAMPLED_FILES + 1] for target in graph.list_imported_paths(path)
    )
    key_files = sorted(paths, key=lambda path: (-import_counts[path], path))
    signatures = (
        _format_key_definitions(project.code.list_definitions(path)) for path in key_files[: MAX_KEY_FILES * 3]
    )
    dependency_counts = Counter(
        path.rpartition("/")[0] or "." for path in import_counts.elements() if not path.startswith(prefix)
    )

    items = (
        view.find_anchored_under(prefix, 300)
        if prefix
        else [
            item
            for kind in ("note", "decision", "adr", "chat", "commit")
            for item in view.list_newest(kind, MAX_LIST_ITEMS)
        ]
    )
    resolver = project.create_anchor_resolver()
    items.sort(key=lambda item: (not item.pinned, -item.at))
    sections = {
        "Key signatures": [
            line for file_lines in list(filter(None, signatures))[:MAX_KEY_FILES] for line in file_lines
        ],
        "Depends on": [
            f"- {format_inline_code(name)} ({count} imports)"
            for name, count in dependency_counts.most_common(MAX_LIST_ITEMS)
        ],
        "Main folders": []
        if prefix
        else [f"- {format_inline_code(name)}" for name in list_main_directories(project)[1:]],
        "Decisions": _format_items(
            (item for item in items if item.kind in ("note", "decision", "adr")), view, resolver
        ),
        "Recent work": _format_items((item for item in items if item.kind in ("chat", "commit")), view, resolver),
    }
    title = escape_line(escape_markdown(directory if prefix else project.workspace.root.name))
    body = (
        f"\n## {name}\n\n" + "".join(f"{escape_line(line)}\n" for line in lines)
        for name, lines in sections.items()
        if lines
    )
    return f"# {title}\n\n{len(paths):,} source files, tests aside.\n{''.join(body)}"


def _list_source_paths(project: Project, prefix: str) -> list[str]:
    paths = [path for path in project.code.list_paths() if path.startswith(prefix) and not path.lower().endswith(".md")]
    return sorted([path for path in paths if not is_test_path(path)] or paths)


def _format_key_definitions(definitions: list[Definition]) -> list[str]:
    public = [
        definition
        for definition in definitions
        if definition.kind in ("class", "function", "type") and not re.search(r"^_|\.", definition.name)
    ]
    largest = sorted(public, key=lambda definition: definition.line - definition.end_line)[:MAX_KEY_DEFINITIONS]
    return [
        f"- {format_inline_code(f'{definition.path}:{definition.line}')} {format_inline_code(definition.signature)}"
        + (f": {escape_markdown(definition.doc)}" if definition.doc else "")
        for definition in sorted(largest, key=lambda definition: definition.line)
    ]


def _format_items(items: Iterable[Item], view: CatalogView, resolver: AnchorResolver) -> list[str]:
    return [
        f"- {format_date(item.at)} "
        f"{escape_markdown(truncate_line(item.parts[0].text, 240) if item.kind == 'note' else item.title)}"
        f" ({format_inline_code(item.short_ref)}{', by an agent' if item.by_agent else ''})"
        + "".join(
            f" {escape_markdown(line.removeprefix('> '))}"
            for line in render_standing(get_standing(item, view, resolver))
        )
        for item in list(items)[:MAX_LIST_ITEMS]
    ]
