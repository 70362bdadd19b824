"""Resolution rules specific to Kotlin, Rust, C, C++, C#, Ruby, PHP and React."""

import pytest

from afterword.code.parsing.extraction import extract_facts
from afterword.errors import NotFound
from support.marked import assert_callers, index_project


def extract_outline(path, text):
    return [(d.name, d.kind) for d in sorted(extract_facts(path, text).definitions, key=lambda d: (d.line, d.name))]


def find_subclass_names(symbol, text):
    with index_project(text) as (graph, _):
        return [item.name for item in graph.find_subclasses(symbol)]


def test_kotlin_lists_constructor_properties_and_enum_entries():
    assert extract_outline("a.kt", "class Box(val size: Int, seed: Int)\nenum class Way {\n  UP,\n  DOWN(1)\n}\n") == [
        ("Box", "class"),
        ("Box.size", "variable"),
        ("Way", "class"),
        ("Way.UP", "constant"),
        ("Way.DOWN", "constant"),
    ]


def test_kotlin_follows_return_types_and_loop_variables_shadow_names():
    assert_callers(
        "Box.open",
        """
        #- a.kt
        class Box {
            fun open() {}
        }
        class Door {
            fun open() {}
        }
        fun box(): Box = Box()
        fun door(): Door? = null
        fun use(item: Box, all: List<Door>) {
            box().open()  <- certain
            door()?.open()
            for (item in all) {
                item.open()  <- possible
            }
        }
    """,
    )


def test_kotlin_calls_a_base_constructor_and_an_infix_function():
    text = """
        #- a.kt
        open class Base(size: Int) {
            infix fun join(other: Base) = this
        }
        class Child : Base(1)  <- made
        fun use(a: Base) = a join a  <- joined
    """
    with index_project(text) as (graph, marks):
        assert [marks[call.path, call.line] for call in graph.find_callers("Base")] == ["made"]
        assert [marks[call.path, call.line] for call in graph.find_callers("join")] == ["joined"]


def test_rust_excludes_a_library_type_and_a_shadowed_name():
    assert_callers(
        "Pool.open",
        """
        #- src/lib.rs
        use std::fs::File;
        struct Pool;
        impl Pool { fn open(&self) {} }
        fn run<T>(pool: Pool, other: Option<T>) {
            File::open("a");
            open();
            T::open();  <- possible
            pool.open();  <- certain
            match other {
                Some(pool) => pool.open(),  <- possible
            }
        }
        fn again() {
            let pool: Pool = make();
            let pool = pool.into_file();
            pool.open();  <- possible
        }
    """,
    )


def test_rust_follows_paths_and_distinguishes_macros_from_functions():
    assert_callers(
        "src/text.rs::format",
        """
        #- src/lib.rs
        mod text;
        fn format() {}
        fn run(date: Date) {
            crate::text::format();  <- certain
            date.format();
        }
        #- src/text.rs
        pub fn format() {
            format!("a");
            assert!(format!("a").is_empty());
        }
        mod tests {
            use super::format;
            fn one() { format(); }  <- certain
            fn two() { super::format(); }  <- certain
            fn three() { assert_eq!(format(), ()); }  <- certain
        }
    """,
    )


def test_rust_struct_literal_is_a_construction():
    assert_callers(
        "Pool",
        """
        #- src/lib.rs
        struct Pool { size: u8 }
        impl Pool {
            fn new() -> Self { Self { size: 1 } }  <- certain
        }
        fn run() { Pool { size: 2 }; }  <- certain
    """,
    )


def test_rust_implements_a_trait_in_any_file_and_for_a_reference():
    text = """
        #- src/lib.rs
        pub struct Pool;
        pub enum Way { Up }
        #- src/show.rs
        use crate::{Pool, Way};
        trait Show { fn show(&self); }
        impl Show for Pool { fn show(&self) {} }
        impl<'a> Show for &'a Way { fn show(&self) {} }
    """
    with index_project(text) as (graph, _):
        assert [item.name for item in graph.find_subclasses("Show")] == ["Pool", "Way"]
        assert [item.name for item in graph.find_definitions("show")] == ["Show.show", "Pool.show", "Way.show"]
        assert [item.name for item in graph.find_definitions("Up")] == ["Way.Up"]


def test_c_names_a_typedef_once_and_lists_every_field():
    text = """typedef struct list {
        char **names;
        char tag[4];
        void *(*copy)(void *);
    } list;
    typedef struct node_s { int size; }
        node_t;
    enum { FIRST };
    typedef int count;
    """
    for path in ("a.c", "a.h"):
        assert extract_outline(path, text) == [
            ("list", "class"),
            ("list.names", "variable"),
            ("list.tag", "variable"),
            ("list.copy", "variable"),
            ("node_s", "class"),
            ("node_s.size", "variable"),
            ("node_t", "type"),
            ("FIRST", "constant"),
            ("count", "type"),
        ]


def test_c_static_function_is_private_to_its_file():
    assert_callers(
        "a.c::close",
        """
        #- a.c
        static void close(int fd) {}
        void run(void) { close(1); }  <- certain
        #- b.c
        void other(void) { close(1); }
    """,
    )


def test_cpp_distinguishes_variables_and_tests_from_functions():
    text = """class Lock {
      virtual ~Lock();
    };
    TEST_F(LockTest, Holds) { Lock held(mutex); }
    """
    assert extract_outline("a.cc", text) == [("Lock", "class"), ("Lock.~Lock", "method"), ("LockTest.Holds", "method")]


def test_cpp_variable_declaration_is_a_construction():
    assert_callers(
        "Lock",
        """
        #- a.cc
        class Lock {};
        struct Timed : Lock {
          Timed() : Lock() {}  <- certain
        };
        void run(Lock& given) {
          Lock one(&mutex);  <- certain
          Lock two(mutex);  <- certain
          Lock three;  <- certain
          auto four = std::make_unique<Lock>();  <- certain
          Lock* pointer = &given;
        }
    """,
    )


def test_cpp_declaration_and_body_are_one_method():
    assert_callers(
        "table.cc::Table.Add",
        """
        #- table.h
        class Table { public: void Add(int key); };
        class List { public: class Table { void Add(int key); }; };
        #- table.cc
        #include "table.h"
        void Table::Add(int key) {}
        void List::Table::Add(int key) {}
        #- use.cc
        #include "table.h"
        class TableTest { Table table_; };
        TEST_F(TableTest, Adds) { table_.Add(1); }  <- certain
        void run(Table* table) {
          Table named(8);
          named.Add(1);  <- certain
          for (List::Table* table : all) table->Add(1);
        }
    """,
    )


def test_csharp_sees_outer_namespaces_and_global_usings():
    text = """
        #- src/Core/ISink.cs
        namespace App.Core;
        public interface ISink { void Emit(); }
        #- src/Core/Sinks/File.cs
        namespace App.Core.Sinks;
        class FileSink : ISink { void Run(ISink sink) { sink.Emit(); } }  <- certain
        #- tests/Usings.cs
        global using App.Core;
        #- tests/Fake.cs
        namespace Checks;
        class Fake : ISink { void Run(ISink sink) { sink.Emit(); } }  <- certain
        #- tool/Tool.cs
        namespace Tool;
        class Tool : ISink { void Run() { ISink sink = Make(); sink.Emit(); } }  <- possible
    """
    assert_callers("ISink.Emit", text)
    assert find_subclass_names("ISink", text) == ["FileSink", "Tool", "Fake"]


def test_csharp_constructors_and_a_property_named_after_its_type():
    assert_callers(
        "Color.Color",
        """
        #- a.cs
        class Color { public Color(int red) {} }
        class Grey : Color {
            Grey() : base(1) {}  <- certain
        }
        class Pen {
            public Color Color { get; }
            Color spare = new(1);  <- certain
            object Make() => new Color(1);  <- certain
        }
    """,
    )


def test_csharp_partial_classes_and_library_types():
    assert_callers(
        "Form.Run",
        """
        #- Form.Designer.cs
        namespace App;
        partial class Form { void Run() {} }
        #- Form.cs
        namespace App;
        partial class Form {
            void Load(object given) {
                Run();  <- certain
                Task.Run();
                if (given is Form form) form.Run();  <- certain
            }
        }
    """,
    )


def test_csharp_keeps_a_fields_modifiers_and_lists_members():
    text = "class A {\n  private readonly int size = 1;\n}\nenum Way { Up }\nrecord Point(int Left);"
    actual = {d.name: d.signature for d in extract_facts("a.cs", text).definitions if d.kind == "variable"}
    assert actual == {"A.size": "private readonly int size = 1", "Way.Up": "Up", "Point.Left": "int Left"}


RUBY = """
    #- lib/shop.rb
    module Shop
      autoload :Cart, "shop/cart"
    end
    #- lib/shop/cart.rb
    module Shop
      class Cart
        module Sums
          def total
            0
          end
        end
        include Sums
        def initialize(items)
        end
        def report
          total.to_s  <- certain
        end
        def hidden(total)
          puts(total)
        end
        class Line
          def show
            total  <- possible
          end
        end
      end
    end
    #- lib/shop/gift.rb
    module Shop
      class Gift < Cart
        def report
          super(1)
        end
      end
    end
    #- run.rb
    Shop::Cart.new([]).total  <- certain
    Library::Thing.total
"""


def test_ruby_mixes_in_modules_and_reopens_them():
    assert_callers("Sums.total", RUBY)
    assert find_subclass_names("Sums", RUBY) == ["Shop.Cart", "Shop.Gift"]


def test_rubys_super_calls_the_method_of_the_same_name():
    with index_project(RUBY) as (graph, _):
        assert [(call.caller, call.certain) for call in graph.find_callers("Cart.report")] == [
            ("Shop.Gift.report", True)
        ]
        assert [call.path for call in graph.find_callers("Cart.initialize")] == ["run.rb"]
        assert [item.path for item in graph.find_importers("lib/shop/cart.rb")] == ["lib/shop.rb"]


def test_ruby_nested_class_named_from_outside_is_uncertain():
    assert_callers(
        "Logger",
        """
        #- a.rb
        module Shop
          class Logger; end
          Logger.new  <- certain
        end
        #- b.rb
        Logger.new  <- possible
    """,
    )


PHP = r"""
    #- Util.php
    <?php
    namespace App\Text;
    class Util {
        static function substr($text) { return substr($text, 1) . \substr($text, 2); }
        static function make() { return new static(); }
    }
    #- Use.php
    <?php
    namespace App;
    class Fancy extends \App\Text\Util {}
    class Other extends \Vendor\Util {}
    Text\Util::substr("a");  <- certain
    \App\Text\Util::substr("a");  <- certain
    new Text\Util();
"""


def test_php_follows_qualified_names_and_excludes_built_ins():
    assert_callers("Util.substr", PHP)
    assert find_subclass_names("Util", PHP) == ["Fancy"]
    with index_project(PHP) as (graph, _):
        assert [(call.path, call.certain) for call in graph.find_callers("Util")] == [
            ("Use.php", True),
            ("Util.php", True),
        ]


def test_a_trait_takes_precedence_over_a_base_class_and_an_interface():
    with index_project("""
        #- a.php
        <?php
        interface Named { function name(); }
        trait Naming { function name() {} }
        class Base { function name() {} }
        class User extends Base implements Named { use Naming; }
        function show(User $user) { $user->name(); }
    """) as (graph, _):
        assert [call.target.name for call in graph.find_callees("show") if call.certain] == ["Naming.name"]


def test_a_wrapped_component_is_the_caller_of_its_calls():
    with index_project("""
        #- a.tsx
        const label = () => 'a'
        const Bar = React.memo(({ size }) => <b>{label()}</b>)
        const Row = memo(forwardRef((props, ref) => <Bar size={1} />))
        export const App = () => <Row />
    """) as (graph, _):
        assert [(affected.name, affected.depth) for affected in graph.find_impact("label")] == [
            ("Bar", 1),
            ("Row", 2),
            ("App", 3),
        ]


def test_a_function_that_is_a_property_of_a_function():
    assert_callers(
        "toast.dismiss",
        """
        #- toast.ts
        export const toast = () => 1
        toast.dismiss = () => 2
        #- use.ts
        import { toast } from './toast'
        toast.dismiss()  <- certain
    """,
    )


def test_kotlin_extends_a_nested_class_and_not_its_outer_one():
    text = """
        #- a.kt
        open class Adapter {
            interface Factory
            open class Part<T>
        }
        class One : Adapter.Factory
        class Two : Adapter.Part<Int>()
        class Three : Adapter() {
            companion object : Adapter.Factory
        }
        class Four {
            companion object : Adapter()
        }
    """
    assert find_subclass_names("Adapter", text) == ["Three"]
    assert find_subclass_names("Factory", text) == ["One"]
    assert find_subclass_names("Part", text) == ["Two"]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Shop::Cart#report", "Shop.Cart.report"),
        (r"\App\Text\Util::make", "Util.make"),
        ("Util->make()", "Util.make"),
        ("crate::exec::run", "run"),
    ],
)
def test_a_symbol_may_use_the_separator_of_its_language(spelling, name):
    with index_project(RUBY + PHP + "    #- src/exec/mod.rs\n    fn run() {}\n") as (graph, _):
        assert [item.name for item in graph.find_definitions(spelling)] == [name]


def test_a_cpp_name_may_be_given_with_its_namespaces():
    with index_project("""
        #- db.cc
        using namespace std;
        namespace store::disk { class DB { void Open() {} }; }
    """) as (graph, _):
        assert [item.name for item in graph.find_definitions("store::disk::DB::Open")] == ["DB.Open"]
        with pytest.raises(NotFound):
            graph.find_definitions("std::DB::Open")
