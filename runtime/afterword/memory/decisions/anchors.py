"""Creates anchors from memories to code, and locates anchored code after it has changed or moved."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Literal, Protocol

from afterword.code.code_index import CodeIndex
from afterword.code.languages import is_text_file
from afterword.code.model import Definition
from afterword.memory.decisions.edits import EditLocator
from afterword.memory.decisions.fingerprints import Fingerprint
from afterword.memory.decisions.relocation import find_relocated_definition
from afterword.memory.decisions.source_files import SourceFile
from afterword.memory.items import Anchor
from afterword.workspace.identity import Workspace

MAX_FILES = 40
MAX_SYMBOLS_PER_FILE = 12
MAX_SAME_NAME_DEFINITIONS = 3
MAX_DRIFT_SIMILARITY = 0.8  # An edited definition that is less similar gets a new sketch, in case it is renamed next.

_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,9}\b")
# Identifiers in prose: in backticks, called, dotted, snake_case, camelCase, or capitalized mid-sentence.
_NAME = re.compile(
    r"`((?u:[^\W\d][\w.]*))(?:\(\))?`|(?<![\w.])([A-Za-z_][\w.]{0,200}(?=\()|[A-Za-z_]\w*+(?:\.[A-Za-z_]\w++)+"
    r"|(?=\w{0,60}?(?:_|[a-z][A-Z]))[A-Za-z_]\w++|(?<=[a-z] )[A-Z][a-z]{3,}\b)",
    re.ASCII,
)


class AnchorHistory(Protocol):
    """The queries of `CatalogView` that find the anchors of moved code."""

    def find_anchors(self, digests: Iterable[str], symbols: Iterable[str], paths: Iterable[str]) -> list[Anchor]: ...
    def get_former_paths(self, path: str) -> list[str]: ...


class MoveHistory(Protocol):
    """What is known about where code has moved. `project.Project` supplies it."""

    def get_current_path(self, path: str) -> str: ...
    def list_changed_with(self, path: str) -> list[str]: ...
    def get_latest_anchor(self, anchor: Anchor) -> Anchor: ...
    def set_latest_anchor(self, anchor: Anchor, latest: Anchor) -> None: ...
    def find_moved_to(self, path: str) -> list[Anchor]: ...


@dataclass(frozen=True)
class AnchorStatus:
    anchor: Anchor
    state: Literal["same", "changed", "gone"]
    path: str  # The current path.
    definition: Definition | None = None

    @property
    def location(self) -> str:
        return f"{self.definition.name} in {self.path}" if self.definition else self.path

    @property
    def has_moved(self) -> bool:
        """Whether the code has a new file or a new name."""
        return self.state != "gone" and (self.path, self.definition.name if self.definition else "") != self.anchor[:2]

    @property
    def change_description(self) -> str:
        """How the code has changed since it was anchored, or "". Edits to a whole file or a document are routine."""
        old_location = f"{self.anchor.symbol} in {self.anchor.path}" if self.anchor.symbol else self.anchor.path
        is_edited = self.state == "changed" and self.definition is not None and self.definition.kind != "heading"
        if self.state == "gone":
            return f"{old_location} is gone"
        if self.has_moved:
            return f"{old_location} is now {self.location}" + " and has changed" * is_edited
        return f"{old_location} has changed since" if is_edited else ""


class AnchorResolver:
    """Caches file contents, so create one instance per query."""

    def __init__(self, workspace: Workspace, code: CodeIndex, moves: MoveHistory) -> None:
        self._workspace, self._code, self._moves = workspace, code, moves
        self._get_file = cache(lambda path: SourceFile(code, path))
        self._statuses: dict[Anchor, AnchorStatus] = {}
        self.edits = EditLocator(workspace)

    def create_file_anchor(self, path: str) -> Anchor:
        return self._get_file(path).create_anchor() if self._is_file(path) else Anchor(path)

    def create_definition_anchors(self, definitions: Iterable[Definition]) -> list[Anchor]:
        return [self._get_file(definition.path).create_anchor(definition) for definition in definitions]

    def create_change_anchors(self, path: str, before: str) -> list[Anchor]:
        """Returns anchors for `path` and for its innermost definitions whose source is not in the old text `before`."""
        file, before = self._get_file(path), before.removeprefix("\ufeff").replace("\r\n", "\n")
        touched = [definition for definition in file.definitions if file.get_source(definition) not in before]
        parents = {definition.name.rpartition(".")[0] for definition in touched}
        innermost = [definition for definition in touched if definition.name not in parents]
        return [self.create_file_anchor(path), *self.create_definition_anchors(innermost[:MAX_SYMBOLS_PER_FILE])]

    def extract_anchors(self, text: str) -> list[Anchor]:
        """Returns anchors for the files and definitions that `text` names unambiguously."""
        return [
            *map(self.create_file_anchor, self.extract_paths(text)),
            *self.create_definition_anchors(self.extract_definitions(text)),
        ]

    def find_selected_definitions(self, path: str, lines: tuple[int, int]) -> list[Definition]:
        """Returns the definitions that overlap the range `lines`, innermost first."""
        overlapping = self._get_file(path).find_overlapping(*lines)
        return sorted(overlapping, key=lambda definition: definition.end_line - definition.line)[:MAX_SYMBOLS_PER_FILE]

    def create_selection_anchor(self, path: str, lines: tuple[int, int] | None) -> Anchor:
        """Anchors the definition that the user selected with `lines`, else the file."""
        definition = lines and self._get_file(path).find_selected(*lines)
        return self._get_file(path).create_anchor(definition) if definition else self.create_file_anchor(path)

    def extract_paths(self, text: str) -> list[str]:
        paths = (
            self._workspace.get_relative_path(word) for word in list(dict.fromkeys(_PATH.findall(text)))[:MAX_FILES]
        )
        return [path for path in paths if path and self._is_file(path)]

    def extract_definitions(self, text: str) -> list[Definition]:
        definitions = []
        for name in list(dict.fromkeys(quoted or bare for quoted, bare in _NAME.findall(text)))[:MAX_FILES]:
            owner, _, short_name = name.rpartition(".")
            # A name with many defining files is ambiguous, so those files are not read.
            paths = [path for path in self._code.find_defining_files(short_name) if not is_text_file(path)]
            owner = owner.rpartition(".")[2]
            if owner:
                owners = set(self._code.find_defining_files(owner))
                paths = [path for path in paths if path in owners or f"/{owner}." in f"/{path}"]
            same_name = [
                candidate
                for path in (paths if len(paths) <= MAX_SAME_NAME_DEFINITIONS else ())
                for candidate in self._get_file(path).definitions
                if f".{PurePosixPath(path).stem}.{candidate.name}".endswith(
                    f".{owner}.{short_name}" if owner else f".{short_name}"
                )
            ]
            if len(same_name) <= MAX_SAME_NAME_DEFINITIONS:
                definitions += same_name
        return definitions

    def locate(self, anchor: Anchor) -> AnchorStatus:
        if anchor not in self._statuses:
            self._statuses[anchor] = self._locate_definition(anchor) if anchor.symbol else self._locate_file(anchor)
        return self._statuses[anchor]

    def list_moved_paths(self, path: str, anchors: Iterable[Anchor]) -> list[str]:
        """Returns the files that may now contain code from `path`. `anchors` identify that code."""
        paths = [self._get_current_path(path)]
        for anchor in (each for each in anchors if each.path == path):
            if anchor.symbol:  # Cheaper than `locate`, which would compare the definitions of many files.
                defining_paths = self._code.find_defining_files(anchor.symbol.rpartition(".")[2])
                paths += [self._moves.get_latest_anchor(anchor).path, *defining_paths[:MAX_SAME_NAME_DEFINITIONS]]
            elif not self._is_file(path):
                paths.append(self.locate(anchor).path)
        return list(dict.fromkeys([*paths, *self._moves.list_changed_with(path)]))

    def refresh_anchor(self, anchor: Anchor) -> Anchor:
        """Returns an anchor for the current version of the code, or `anchor` itself if the code was deleted."""
        status = self.locate(anchor)
        return anchor if status.state == "gone" else self._get_file(status.path).create_anchor(status.definition)

    def find_former_locations(self, path: str, view: AnchorHistory, symbol: str = "") -> list[str]:
        """Returns the earlier `path` or `path::symbol` locations of the code in `path`, or only of `symbol`."""
        file = self._get_file(path)
        definitions = [definition for definition in file.definitions if symbol in ("", definition.name)]
        digests = [*map(file.compute_digest, definitions), *[file.compute_digest()] * (not symbol)]
        names = {definition.name for definition in definitions}
        candidates = view.find_anchors(digests, names, [*self._moves.list_changed_with(path), *[path] * bool(symbol)])
        find_defining_files = cache(self._code.find_defining_files)

        def is_in_place(old: Anchor) -> bool:
            """The index has only last names, so a method's class must be there too."""
            return all(old.path in find_defining_files(name) for name in old.symbol.split(".")[-2:])

        def may_be_here(old: Anchor) -> bool:
            """Avoids reading the old file, since most candidates are still in it."""
            digest, sketch, _ = Fingerprint.parse(old.fingerprint)
            if not old.symbol or is_in_place(old):
                return not old.symbol
            is_similar = sketch and len(sketch & file.token_hashes) * 2 >= len(sketch)
            return digest in digests or old.symbol in names or bool(is_similar)

        others = [*self._moves.find_moved_to(path), *filter(may_be_here, candidates)]
        others = [old for old in dict.fromkeys(others) if old.path != path or old.symbol != (symbol or old.symbol)]
        moved = [
            status.anchor[:2]
            for status in map(self.locate, others[:MAX_FILES])
            if status.path == path and status.state != "gone" and (not symbol or status.definition in definitions)
        ]
        locations = [(name, symbol) for name in view.get_former_paths(path)] + moved
        return [f"{name}::{former_symbol}" if former_symbol else name for name, former_symbol in locations]

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(f"{self._workspace.root}/{path}")

    def _locate_file(self, anchor: Anchor) -> AnchorStatus:
        if not self._is_file(path := anchor.path if self._is_file(anchor.path) else self._find_moved_file(anchor)):
            return AnchorStatus(anchor, "gone", path)
        is_unchanged = not anchor.fingerprint or anchor.fingerprint == self._get_file(path).compute_digest()
        return AnchorStatus(anchor, "same" if is_unchanged else "changed", path)

    def _locate_definition(self, anchor: Anchor) -> AnchorStatus:
        """Stores where it was last seen, so that a series of changes is followed one change at a time."""
        digest = Fingerprint.parse(anchor.fingerprint).digest
        definition = self._find_by_name(anchor)
        if not definition or self._get_file(definition.path).compute_digest(definition) != digest:
            latest = self._moves.get_latest_anchor(anchor)
            definition = definition or self._find_by_name(latest) or self._find_relocated(latest)
            if not (definition := definition or (self._find_relocated(anchor) if latest != anchor else None)):
                return AnchorStatus(anchor, "gone", self._get_current_path(anchor.path))
            file, sketch = self._get_file(definition.path), Fingerprint.parse(latest.fingerprint).sketch
            has_drifted = sketch and file.compute_similarity(sketch, definition) < MAX_DRIFT_SIMILARITY
            is_new = has_drifted or (definition.path, definition.name) != latest[:2]
            if is_new and not definition.unsaved and (current := file.create_anchor(definition)) != latest:
                self._moves.set_latest_anchor(anchor, current)
        is_unchanged = self._get_file(definition.path).compute_digest(definition) == digest
        return AnchorStatus(anchor, "same" if is_unchanged else "changed", definition.path, definition)

    def _find_by_name(self, anchor: Anchor) -> Definition | None:
        """Of several overloads, prefers the unchanged one."""
        file, digest = self._get_file(self._get_current_path(anchor.path)), Fingerprint.parse(anchor.fingerprint).digest
        same_name = [definition for definition in file.definitions if definition.name == anchor.symbol]
        return max(same_name, key=lambda definition: file.compute_digest(definition) == digest, default=None)

    def _find_relocated(self, anchor: Anchor) -> Definition | None:
        path = self._get_current_path(anchor.path)
        return find_relocated_definition(
            anchor._replace(path=path), self._code, self._get_file, lambda: self._moves.list_changed_with(path)
        )

    def _get_current_path(self, path: str) -> str:
        return path if self._is_file(path) else self._moves.get_current_path(path)

    def _find_moved_file(self, anchor: Anchor) -> str:
        """Follows git's renames, else looks for identical content under the same file name or in the same directory."""
        if (renamed := self._get_current_path(anchor.path)) != anchor.path or not anchor.fingerprint:
            return renamed
        directory, _, name = anchor.path.rpartition("/")
        paths = self._code.list_paths()
        candidates = [path for path in paths if path.rpartition("/")[2] == name][:MAX_FILES]
        candidates += [path for path in paths if path.rpartition("/")[0] == directory][:MAX_FILES]
        return next(
            (path for path in candidates if self._get_file(path).compute_digest() == anchor.fingerprint), anchor.path
        )
