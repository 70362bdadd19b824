import random

import pytest

from afterword.code.languages import LANGUAGE_BY_EXTENSION, detect_language
from afterword.code.parsing.extraction import extract_facts
from afterword.code.parsing.facts import CallFact, EncodedFacts, is_test_path


def extract_names(path, text):
    return [definition.name for definition in extract_facts(path, text).definitions]


def test_definitions_have_kinds_spans_and_one_line_signatures():
    facts = extract_facts(
        "a.py", "LIMIT = 3\n@wraps\nclass Ünï:\n    rows = [\n1]\n    def go(\n  self,\n ):\n        x = 1\n"
    )
    assert sorted(definition[:5] for definition in facts.definitions) == [
        ("LIMIT", "constant", 1, 1, "LIMIT = 3"),
        ("Ünï", "class", 3, 9, "class Ünï"),
        ("Ünï.go", "method", 6, 9, "def go(self)"),
        ("Ünï.rows", "variable", 4, 5, "rows = …"),
    ]


def test_facts_round_trip_through_encoding():
    facts = extract_facts(
        "a.py", "from a import b as c\nclass D(E):\n    def f(self, g: H = 1):\n        self.i = c(j=2)\n"
    )
    decoded = EncodedFacts(facts.encode())
    assert (decoded.definitions, decoded.imports, decoded.get_keys()) == (
        facts.definitions,
        facts.imports,
        facts.get_keys(),
    )
    assert decoded.encode() == facts.encode()
    assert decoded.calls["c"] == [CallFact(line=4, scope=2, receiver="", positional_count=0, keywords=" j")]
    assert (decoded.bindings[".i"][0].value, decoded.scopes[1].bases) == ("c.()", ["E"])


@pytest.mark.parametrize(
    "path, text",
    [
        ("a.py", 'API_KEY = "{}"'),
        ("a.py", 'def f(password="{}"): ...'),
        ("a.py", "def f(" + "argument, " * 22 + 'token="{}"): ...'),
        ("a.py", 'def f():\n    """Uses token={}."""'),
        ("a.py", 'def f():\n    x = connect("{0}", key="{0}").get("{0}")["{0}"].run()\n    return "{0}".strip()'),
        ("a.py", 'def f(a: Annotated[str, Field(password="{}")]): ...'),
        ("a.ts", 'function f({{ token = "{0}" }}) {{ const {{ "{0}": x }} = g(`{0}`); x["{0}"]() }}'),
        ("a.ts", 'import x from "https://me:{}@example.invalid/x.js"'),
        ("a.go", 'package a\nconst password = "{}"'),
        ("a.c", '#define API_KEY "{}"\n'),
        ("A.java", 'class A {{ static final String SECRET = "{}"; }}'),
        ("a.md", "# Log in with password={}"),
    ],
)
def test_facts_contain_no_secret(path, text):
    facts = extract_facts(path, text.format("Zx81kQpw73Lm02Rt"))
    assert facts.definitions or facts.imports
    assert b"Zx81" not in facts.encode()


@pytest.mark.parametrize(
    "incomplete_line",
    [
        "call(1,",
        "rows = [",
        "table = {'a':",
        "x = 'open",
        "x =",
        "thing.",
        "if x",
        '"""Half a docstring',
        "def g(a,",
    ],
)
def test_incomplete_python_keeps_later_definitions(incomplete_line):
    facts = extract_facts(
        "a.py",
        f'''class A:
    def first(self):
        {incomplete_line}
    def second(self):
        """Is kept."""
        helper()
def third(): ...
''',
    )
    assert {("A.second", 4), ("third", 7)} <= {(item.name, item.line) for item in facts.definitions}
    assert [call.line for call in facts.calls["helper"]] == [6]


@pytest.mark.parametrize("incomplete_line", ["call(1,", "if (x) {", "x = [", 'x = "open', "x."])
@pytest.mark.parametrize(
    "path, text, expected_names",
    [
        ("a.ts", "class A {\n  first() {\n    %s\n  }\n  second() {}\n}\nfunction third() {}\n", {"A.second", "third"}),
        ("A.java", "class A {\n  void first() {\n    %s\n  }\n  void second() {}\n}\nclass B {}\n", {"A.second", "B"}),
        ("a.go", "package a\nfunc first() {\n\t%s\n}\nfunc second() {}\ntype B struct{}\n", {"second", "B"}),
        ("a.rs", "fn first() {\n    %s\n}\nfn second<'a>(x: &'a u8) {}\nstruct B;\n", {"second", "B"}),
        ("a.c", "void first() {\n    %s\n}\nvoid second() {}\nint third() {}\n", {"second", "third"}),
    ],
)
def test_incomplete_brace_languages_keep_later_definitions(path, text, expected_names, incomplete_line):
    assert expected_names <= set(extract_names(path, text % incomplete_line))


@pytest.mark.parametrize(
    "path, text, expected",
    [
        (
            "a.h",
            "class MY_API Db {\n  int size GUARDED_BY(lock);\n  void Put();\n};",
            ["class Db", "void Put()", "int size"],
        ),
        ("a.go", "package a\ntype Id struct{}\nvar _ Named = Id{}\nconst Max = 1", ["type Id struct", "const Max = 1"]),
        ("a.ts", "export type Id = string\nexport const f = (a) => a", ["type Id = string", "const f = (a) =>"]),
        (
            "a.js",
            "A.prototype.run = function (a) {}\nexport default () => {}",
            ["A.prototype.run = function (a)", "export default () =>"],
        ),
    ],
)
def test_signatures_match_the_source(path, text, expected):
    assert [definition.signature for definition in extract_facts(path, text).definitions] == expected


def test_unusual_names():
    assert extract_names("a.kt", "fun `adds two`() {}") == ["adds two"]
    assert extract_names("a.cpp", "template <class T> void Stack<T>::push(T x) {}") == ["Stack.push"]
    assert extract_names("a.js", "A.prototype.run = () => 1\nexports.stop = () => 1") == ["A.run", "stop"]
    assert sorted(extract_facts("a.rb", "[].empty?\nsave!(1)").calls) == ["empty?", "save!"]


def test_markdown_headings():
    text = "---\ntitle: x\n---\n# One\n```sh\n# not one\n```\nTwo\n---\ntext\n# C#\n"
    actual = [(heading.name, heading.line, heading.end_line) for heading in extract_facts("a.md", text).definitions]
    assert actual == [("One", 4, 10), ("Two", 8, 10), ("C#", 11, 11)]


def test_many_functions_and_deep_nesting():
    assert len(extract_names("a.py", "".join(f"def f{n}(): g()\n" for n in range(20_000)))) == 20_000
    assert extract_names("a.py", "x = " + "f(" * 5000 + ")" * 5000 + "\ndef after(): ...\n") == ["after", "x"]
    assert len(extract_facts("a.js", "a" + ".b()" * 2000).calls["b"]) == 2000
    nested = extract_facts("a.js", "function f() {" * 5000 + "}" * 5000)
    assert len(nested.definitions) == 5000
    assert len(nested.encode()) < 4_000_000


@pytest.mark.parametrize(
    "extension", {name: key for key, name in LANGUAGE_BY_EXTENSION.items() if key != "ipynb"}.values()
)
def test_random_text_gives_valid_line_ranges(extension):
    tokens = "class def func fn function import use from new a B . , : = => ( ) [ ] { } < > \" ' ` # @ * é"
    pieces = [*tokens.split(), "\n", "\n  ", "\0", '"""']
    generator = random.Random(7)
    for _ in range(150):
        text = "<?php " * (extension == "php") + " ".join(generator.choices(pieces, k=40))
        facts = EncodedFacts(extract_facts(f"a.{extension}", text).encode())
        assert all(1 <= item.line <= item.end_line <= text.count("\n") + 1 for item in facts.definitions), text


def test_languages_and_test_files_are_detected_by_path():
    assert [detect_language(path) for path in ("a/b.PY", "x.d.ts", "go", "a.go/README", "a.txt")] == [
        "python",
        "typescript",
        None,
        None,
        None,
    ]
    tests = ["tests/a.py", "a/test_b.py", "a/b.spec.ts", "a_test.go", "src/test/A.java", "a/BTest.kt", "a/tests.py"]
    assert all(map(is_test_path, tests))
    assert not any(map(is_test_path, ["web/test/client.py", "a/contest.py", "latest.go", "a/Request.java"]))


@pytest.mark.parametrize(
    ("path", "text", "signature"),
    [
        ("a.py", 'def f(\n    a,  # why\n    b="# ( x )"\n) -> int: ...', 'def f(a, b="# ( x )") -> int'),
        ("a.ts", "function f<\n  T\n>(\n  a: T, // why\n  /* 2 */ b,\n) {}", "function f<T>(a: T, b)"),
        ("a.c", "#define TWICE(x) \\\n  (x + x)\n", "#define TWICE(x)"),
    ],
)
def test_a_multiline_signature_is_joined_without_comments(path, text, signature):
    assert [definition.signature for definition in extract_facts(path, text).definitions] == [signature]


def test_a_tag_is_not_a_summary():
    text = "class A {\n/**\n * @return the size,\n *   in bytes\n */\nint f() {}\n/** {@inheritDoc} */\nint g() {}\n}"
    assert {definition.doc for definition in extract_facts("A.java", text).definitions} == {""}


def test_valid_code_that_a_grammar_misparses():
    kotlin = "class A {\n  class B\n  private constructor(\n    internal val s: Int,\n  ) {\n  }\n  fun f() {}\n}\n"
    actual = {definition.name: definition.line for definition in extract_facts("a.kt", kotlin).definitions}
    assert actual == {"A": 1, "A.B": 2, "A.B.s": 4, "A.f": 7}
    cpp = "class A {\n  A() : a(1),\n#if X\n    b(2),\n#endif\n    c(3) {}\n};\nvoid f() {}\n"
    assert extract_names("a.cpp", cpp) == ["A", "A.A", "f"]


def test_corrupt_facts_are_detected_before_a_table_is_read():
    data = extract_facts("a.py", "def f():\n    save()\n").encode()
    with pytest.raises(ValueError, match="checksum"):
        EncodedFacts(data.replace(b"save", b"sav\0"))
