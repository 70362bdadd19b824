"""Definitions that an expression or a macro makes, and calls that reach them through objects and wrappers."""

import pytest

from afterword.code.parsing.extraction import extract_facts
from support.marked import assert_callers


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.js", "exports.list = guard(async () => 1);\nmodule.exports.LIMIT = 5;", ["list", "LIMIT"]),
        ("a.js", "module.exports = { save: guard(save), port: 80 };", ["save", "port"]),
        ("a.js", "exports.Cart = class { add() {} };", ["Cart", "Cart.add"]),
        ("a.js", "function Tram() { this.ring = function () {}; }", ["Tram", "Tram.ring"]),
        ("a.js", "class A { constructor() { this.ring = () => 1; } }", ["A", "A.constructor", "A.ring"]),
        ("a.js", "(function () { Tram.prototype.stop = function () {}; })();", ["Tram.stop"]),
        ("a.js", "Tram.prototype = { park() {}, wash: function () {} };", ["Tram.park", "Tram.wash"]),
        ("a.jsx", "export default memo(function Cell() {});", ["Cell"]),
        ("a.ts", "enum Zone { Inner, Outer = 2 }", ["Zone", "Zone.Inner", "Zone.Outer"]),
        ("A.java", "record Stop(int zone) {}", ["Stop", "Stop.zone"]),
        ("a.c", "COMMAND(open) { FOR_EACH(door) { push(door); } }", ["open"]),
        ("a.cc", "COMMAND(open) { FOR_EACH(door) { push(door); } }", ["open"]),
        ("a.c", "SYSCALL2(close, int, descriptor) { return 0; }", ["close"]),
        ("a.c", "static int PREFIX(init)(int size) { return 0; }", ["init"]),
        ("a.h", "class tram_EXPORT Horn : public Device { void Sound(); };", ["Horn", "Horn.Sound"]),
        ("a.h", "class EXPORT(core) Horn final { };\nstruct DllAPI Bell { };", ["Horn", "Bell"]),
        ("a.h", "class Horn final { };\nclass DB { DB(const Options& options) {} };", ["Horn", "DB", "DB.DB"]),
        ("a.h", "BEGIN_NAMESPACE\nclass Horn {\n  Q_OBJECT\npublic:\n  void Sound();\n};\n", ["Horn", "Horn.Sound"]),
    ],
)
def test_an_expression_or_a_macro_defines_a_name(path, source, expected):
    assert [definition.name for definition in extract_facts(path, source).definitions] == expected


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("/**\n * @example\n * pad('a', 2)\n */", ""),
        ("/**\n * Pads text.\n * @example\n * pad('a', 2)\n */", "Pads text."),
        ("/**\n * @example\n * pad('a', 2)\n * @description Pads text.\n */", "Pads text."),
        ("/** @brief Pads text. */", "Pads text."),
    ],
)
def test_a_summary_is_not_taken_from_a_tag(comment, expected):
    assert extract_facts("a.js", f"\n{comment}\nfunction pad() {{}}").definitions[0].doc == expected


def test_a_method_of_a_factory_argument_has_callers():
    assert_callers(
        "wash",
        """
        #- services.js
        function createService(methods) { return methods; }
        export const yard = createService({ wash() {} });
        #- main.js
        import { yard } from './services.js';
        yard.wash();  <- possible
        wash();
        """,
    )


def test_a_function_is_called_under_the_key_that_stores_it():
    assert_callers(
        "addItem",
        """
        #- cart.ts
        export function useCart() {
          function addItem() {}
          return { add: addItem };
        }
        #- page.ts
        import { useCart } from './cart';
        const { add } = useCart();
        add();  <- possible
        useCart().add();  <- possible
        new Set().add(1);
        """,
    )


@pytest.mark.parametrize("export", ["export default connect(null)(memo(Row));", "module.exports = guard(Row);"])
def test_a_wrapped_export_stands_for_its_argument(export):
    assert_callers(
        "Row",
        f"""
        #- row.jsx
        function Row() {{}}
        {export}
        #- list.jsx
        import Item from './row';
        const list = <Item />;  <- possible
        """,
    )


def test_a_function_expression_in_a_wrapped_export_has_callers():
    assert_callers(
        "Cell",
        "#- a.jsx\nexport default memo(function Cell() {});\n#- b.jsx\nimport C from './a';\n<C />;  <- possible\n",
    )


def test_a_lazy_import_stands_for_the_default_export():
    assert_callers(
        "row.tsx::Row",
        """
        #- row.tsx
        export default function Row() {}
        #- list.tsx
        import { lazy } from 'react';
        const Item = lazy(() => import('./row'));
        const list = <Item />;  <- possible
        """,
    )


def test_call_and_apply_call_the_function():
    assert_callers(
        "ring", "#- a.js\nfunction ring() {}\nring.call(null);  <- certain\nring.apply(null, []);  <- certain\n"
    )


def test_a_third_party_function_may_return_a_workspace_object():
    assert_callers(
        "Cart.update",
        """
        #- a.ts
        import { inject, Store } from 'framework';
        import { createHash } from 'node:crypto';
        class Cart { update() {} }
        inject(Cart).update();  <- possible
        new Store().update();
        createHash('md5').update();
        """,
    )


def test_a_copied_record_may_keep_its_class():
    assert_callers(
        "Body.checked",
        """
        #- a.py
        from dataclasses import replace
        class Body:
            def checked(self): ...
        def run(body):
            replace(body, size=1).checked()  <- possible
            "a".replace("a", "b").checked()
        """,
    )


def test_an_undeclared_name_may_be_imported_implicitly():
    assert_callers("format", "#- a.ts\nexport function format() {}\n#- b.ts\nexport const x = format();  <- possible\n")
    assert_callers("fetch", "#- a.ts\nexport function fetch() {}\n#- b.ts\nexport const x = fetch();\n")


def test_c_calls_through_macros_and_tables():
    assert_callers(
        "door_open",
        """
        #- a.c
        int door_open(void) { return 0; }
        #define OPEN() door_open()  <- certain
        #define HELP "door_open()"
        struct ops { int (*open)(void); };
        struct ops door = { .open = door_open };
        int run(struct ops *ops) { return ops->open(); }  <- possible
        """,
    )
