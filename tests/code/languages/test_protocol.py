"""A language is one package and one registration, and shared code never checks which language it is handling."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import afterword
from afterword.code import languages
from support.marked import index_project

# The toy language borrows Python's grammar, with other meanings: `assert name` imports everything from `name.toy`,
# `a @ b` accesses a member, `me` is the current instance and `create` is the constructor.
TOY_PACKAGE = """
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, get_text

LANGUAGE = Language(
    family="toy",
    grammar="python",
    queries=(get_query_path(__file__),),
    node_types=COMMON_NODE_TYPES.extend(members={"binary_operator"}),
    parse_import=lambda node: [(get_text(node.named_children[0]), "*", "")],
    resolve_module=lambda module, importer, file_tree: file_tree.find_first(f"{module}.toy"),
    has_explicit_imports=True,
    self_names=("me",),
    constructor="create",
)
"""
TOY_QUERY = """
(class_definition name: (identifier) @name) @definition.class
(class_definition superclasses: (argument_list (identifier) @base))
(function_definition name: (identifier) @name) @definition.function
(call function: (_) @callee arguments: (_) @arguments)
(assert_statement) @import
"""
TOY_PROJECT = """
    #- base.toy
    class Base:
        def create(): ...
        # Says hello.
        def greet(): ...
    #- child.toy
    assert base  <- import
    class Child(Base):
        def run():
            (me @ greet)()  <- call
    Child()  <- construction
    #- other.py
    unknown.greet()
"""
LANGUAGE_NAMES = set(languages.LANGUAGE_BY_EXTENSION.values())
LANGUAGES_DIRECTORY = Path(languages.__file__).parent


@pytest.fixture
def toy_language(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").write_text(TOY_PACKAGE)
    (tmp_path / "toy/query.scm").write_text(TOY_QUERY)
    monkeypatch.setattr(languages, "__path__", [*languages.__path__, str(tmp_path)])
    monkeypatch.setitem(languages.LANGUAGE_BY_EXTENSION, "toy", "toy")


def test_a_new_language_needs_only_its_package_and_one_registration(toy_language):
    with index_project(TOY_PROJECT) as (graph, marks):
        locations = {label: location for location, label in marks.items()}
        [greet] = graph.find_definitions("Base.greet")
        assert (greet.kind, greet.signature, greet.doc) == ("method", "def greet()", "Says hello.")
        for symbol, label in ("greet", "call"), ("Base.create", "construction"):
            assert [(c.path, c.line, c.certain) for c in graph.find_callers(symbol)] == [(*locations[label], True)]
        assert [subclass.name for subclass in graph.find_subclasses("Base")] == ["Child"]
        assert [(importer.path, importer.line) for importer in graph.find_importers("base.toy")] == [
            locations["import"]
        ]


def find_language_checks(source):
    """The lines that contain a language's name or extension as a string, or import a language package."""
    forbidden = LANGUAGE_NAMES | {f".{extension}" for extension in languages.LANGUAGE_BY_EXTENSION}
    forbidden.remove(".json")  # The index names its own files with it.
    forbidden |= {f"{languages.__name__}.{name}" for name in LANGUAGE_NAMES}
    lines = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(str(value)) | ast.alias(name=value) if value in forbidden:
                lines.add(node.lineno)
            case ast.ImportFrom(module) if module in forbidden:
                lines.add(node.lineno)
    return sorted(lines)


@pytest.mark.parametrize(
    "source",
    [
        'language.family == "go"',
        'detect_language(path) in ("ruby", "php")',
        'NAMES = {"rust": ("Self",)}',
        'path.endswith(".py")',
        "from afterword.code.languages import javascript",
        "from afterword.code.languages.csharp import LANGUAGE",
    ],
)
def test_the_guard_detects_a_language_check(source):
    assert find_language_checks(source) == [1]


def test_shared_code_checks_no_language_name():
    root = Path(afterword.__file__).parent
    exempt = {LANGUAGES_DIRECTORY / "__init__.py", *LANGUAGES_DIRECTORY.glob("*/*.py")}
    paths = {*(root / "code").rglob("*.py")} - exempt
    assert LANGUAGES_DIRECTORY.with_name("graph") / "resolver.py" in paths
    assert [f"{path}:{line}" for path in paths for line in find_language_checks(path.read_text("utf-8"))] == []


def test_a_language_package_loads_on_first_use_and_without_the_parser():
    script = """
import sys
import afterword.code.graph.queries
from afterword.code.languages import detect_language, get_language
detect_language("a.rs")
get_language("a.go")
print(*sys.modules)
"""
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert {name for name in LANGUAGE_NAMES if f"{languages.__name__}.{name}" in modules} == {"go"}
    assert "tree_sitter" not in modules
