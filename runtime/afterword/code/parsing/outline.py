"""Adds the `Outline` that a language package reports to the facts from its query."""

from afterword.code.languages.outline import COMPONENT_PLACEHOLDER, Outline
from afterword.code.parsing.facts import BindingFact, CallFact, DefinitionFact, FileFacts, ImportFact, ScopeFact
from afterword.code.parsing.signatures import redact_and_truncate
from afterword.text.redaction import redact

_SCOPE_KINDS = ("class", "type", "function", "method")


def add_outline(facts: FileFacts, outline: Outline, line_count: int) -> FileFacts:
    """Modifies and returns `facts`."""
    calls, bindings = dict(facts.calls), dict(facts.bindings)
    definitions: list[DefinitionFact] = []
    scopes = {id(None): 0}  # By the id of an entry.
    for entry in outline.entries:
        if entry.kind in _SCOPE_KINDS:
            scopes[id(entry)], index = len(facts.scopes), len(facts.definitions) + len(definitions)
            facts.scopes.append(ScopeFact(scopes[id(entry.parent)], index, [], entry.type_name, entry.bases, []))
        name = f"{entry.parent.name}.{entry.name}" if entry.parent else entry.name
        definitions.append(DefinitionFact(name, entry.kind, entry.line, entry.end_line, entry.signature, entry.doc))
    if redact(names := "\n".join(each.name for each in definitions)) != names:  # A token can be the key of a mapping.
        definitions = [
            each._replace(name=redact(each.name), signature=redact(each.name))
            if redact(each.name) != each.name
            else each
            for each in definitions
        ]
    facts.definitions += redact_and_truncate(definitions)
    for owner, line, receiver, name in outline.calls:
        calls.setdefault(name, []).append(CallFact(line, scopes[id(owner)], receiver, -1, ""))
    for owner, line, name, value in outline.bindings:
        bindings.setdefault(name, []).append(BindingFact(line, scopes[id(owner)], value))
    facts.imports += [ImportFact(line, 0, redact(module), *names) for line, module, *names in outline.imports]
    facts.calls, facts.bindings, facts.package = calls, bindings, facts.package or outline.package
    if outline.component:
        _define_component(facts, outline.component, line_count)
    if outline.file_lines:
        _map_lines(facts, outline.file_lines)
    return facts


def _define_component(facts: FileFacts, name: str, line_count: int) -> None:
    """Defines `name` as the whole file, which makes it the caller of the file's top-level calls."""
    definition = DefinitionFact(name, "function", 1, line_count, f"<{name}>", "")
    placeholders = [
        index
        for index, scope in enumerate(facts.scopes)
        if scope.definition >= 0 and facts.definitions[scope.definition].name == COMPONENT_PLACEHOLDER
    ]
    if placeholders:
        facts.definitions = [
            definition._replace(kind="class", signature=f"partial class {name}")
            if each.name == COMPONENT_PLACEHOLDER
            else each._replace(name=each.name.replace(COMPONENT_PLACEHOLDER, name))
            for each in facts.definitions
        ]
    else:
        if name in {*(each.name for each in facts.definitions), *(each.local for each in facts.imports)}:
            name += "Component"  # `Profile.vue` may import the type `Profile`.
            definition = definition._replace(name=name)
        facts.scopes.append(ScopeFact(0, len(facts.definitions), ["*arguments"], "", [], []))
        facts.definitions.append(definition)
        facts.bindings = {**facts.bindings, "default": [BindingFact(1, 0, name)]}
    scope = placeholders[0] if placeholders else len(facts.scopes) - 1
    facts.calls = {
        key: [call._replace(scope=call.scope or scope) for call in each] for key, each in facts.calls.items()
    }
    facts.scopes = [  # Anonymous top-level functions and blocks also belong to the component.
        each._replace(parent=scope) if each.parent == 0 and each.definition < 0 else each for each in facts.scopes
    ]


def _map_lines(facts: FileFacts, file_lines: list[int]) -> None:
    def get_file_line(line: int) -> int:
        return file_lines[min(line, len(file_lines)) - 1]

    def map_records[Record: (CallFact, BindingFact, ImportFact)](records: list[Record]) -> list[Record]:
        return [record._replace(line=get_file_line(record.line)) for record in records]

    facts.definitions = [
        each._replace(line=get_file_line(each.line), end_line=get_file_line(each.end_line))
        for each in facts.definitions
    ]
    facts.imports = map_records(facts.imports)
    facts.calls = {name: map_records(records) for name, records in facts.calls.items()}
    facts.bindings = {name: map_records(records) for name, records in facts.bindings.items()}
