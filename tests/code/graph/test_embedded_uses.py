"""Uses inside strings, comments and shell words, and definitions that macros make."""

import pytest

from support.marked import assert_callers, index_project


@pytest.mark.parametrize(
    ("symbol", "path", "definition", "use", "prose"),
    [
        ("save", "a.ts", "class A { save() {} }", 'const t = `<b (click)="save()">`', 'const t2 = "save it"'),
        ("Fare", "a.js", "class Fare {}", "/** @type {Fare} */", "// A Fare is paid."),
        ("LIMIT", "a.rs", "const LIMIT: u8 = 1;", 'fn f() { println!("{LIMIT}"); }', 'fn g() { h("{LIMIT}"); }'),
        ("fare", "a.php", "<?php function fare() {} ?>", "<p>{{ fare() }}</p>", "<p>The fare is due.</p>"),
        ("Ride", "a.rb", "class Ride; end", "assert_difference 'Ride.count'", "puts 'Ride deleted'"),
        ("save", "a.py", "def save(): ...", "run('rides.save(1)')", "'''See rides.save().'''"),
        ("deploy-app", "a.sh", "deploy-app() { :; }", "xargs deploy-app", "echo 'deploy-app failed'"),
        ("S.count", "a.rs", "struct S { count: u8 }", "fn f() -> S { S { count } }", "// count"),
    ],
)
def test_embedded_use_is_possible_and_prose_is_not_a_use(symbol, path, definition, use, prose):
    with index_project(f"#- {path}\n{definition}\n{use}\n{prose}\n") as (graph, _):
        assert [(each.line, each.certain) for each in graph.find_references(symbol)] == [(2, False)]


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.rb", "class A\n  attr_reader :b, :c\n  scope :d, -> {}\n  validates :e\nend", ["A", "A.b", "A.c", "A.d"]),
        ("a.c", "PUBLIC(char *) parse(int x) { return 0; }\nPUBLIC(void) stop(void);", ["parse", "stop"]),
        ("a.swift", "typealias Cents = Int", ["Cents"]),
        ("job.cgi", "#!/usr/bin/python3\ndef run(): ...", ["run"]),
    ],
)
def test_definitions(path, source, expected):
    with index_project(f"#- {path}\n{source}\n") as (graph, _):
        assert [definition.name for definition in graph.get_outline(path)] == expected


def test_a_script_may_call_a_function_through_a_global_that_another_script_assigns():
    assert_callers(
        "round",
        """
        #- fares.js
        (function (root) { function round() {} root.Fares = { round: round } })(this)
        #- page.js
        Fares.round()  <- possible
        Math.round(1)
        """,
    )


def test_bats_test_calls_a_shell_function():
    assert_callers(
        "assert_ok",
        """
        #- test/helper.bash
        assert_ok() { :; }
        #- test/a.bats
        @test "it works" {
          assert_ok  <- possible
        }
        """,
    )


@pytest.mark.parametrize(
    ("path", "content", "module"),
    [
        (".babelrc", '{"plugins": [["module-resolver", {"alias": {"~": "./client"}}]]}', "~/shared/fare"),
        (".babelrc", '{"plugins": [["module-resolver", {"root": ["./client"]}]]}', "shared/fare"),
        ("webpack.config.js", "x = { resolve: { modules: [path.resolve(__dirname, 'client')] } }", "shared/fare"),
    ],
)
def test_configured_module_root(path, content, module):
    files = f"#- {path}\n{content}\n#- client/shared/fare.js\nexport {{}}\n#- client/a.js\nimport '{module}'\n"
    with index_project(files) as (graph, _):
        assert [each.path for each in graph.find_importers("client/shared/fare.js")] == ["client/a.js"]


def test_java_constructor_reference_is_a_call():
    assert_callers(
        "Fare.Fare",
        """
        #- Fare.java
        class Fare {
          Fare() {}
          Supplier<Fare> create = Fare::new;  <- certain
        }
        """,
    )
