"""Every language gives signatures, doc lines, imports, calls and inheritance."""

import pytest

from support.marked import index_project

# Each has a class `Base` with a documented method `greet`, and a file that imports it, extends it and calls `greet`.
PROJECTS = {
    "dart": (
        "String greet(String name)",
        """
        #- base.dart
        class Base {
          /// Says hello.
          @protected
          String greet(String name) => name;
        }
        #- child.dart
        import 'base.dart';  <- import
        class Child extends Base {
          void run() { greet('a'); }  <- call
        }
    """,
    ),
    "scala": (
        "def greet(name: String): String",
        """
        #- a/Base.scala
        package a
        trait Base {
          /** Says hello. */
          def greet(name: String): String = name
        }
        #- b/Child.scala
        package b
        import a.Base  <- import
        class Child extends Base:
          def run() = greet("a")  <- call
    """,
    ),
    "swift": (
        "public func greet(_ name: String) -> String",
        """
        #- Sources/Core/Base.swift
        open class Base {
            /// Says hello.
            @discardableResult
            public func greet(_ name: String) -> String { name }
        }
        #- Sources/App/Child.swift
        import Core  <- import
        class Child: Base {
            func run() { greet("a") }  <- call
        }
    """,
    ),
    "python": (
        "def greet(self, name: str) -> str",
        '''
        #- base.py
        class Base:
            def greet(self, name: str) -> str:  # A remark.
                """Says hello.

                More."""
        #- child.py
        from base import Base  <- import
        class Child(Base):
            def run(self):
                self.greet("a")  <- call
    ''',
    ),
    "javascript": (
        "async greet(name)",
        """
        #- base.js
        export class Base {
          /** Says hello. */
          async greet(name) {}
        }
        #- child.js
        import { Base } from './base.js'  <- import
        class Child extends Base {
          run = () => this.greet('a')  <- call
        }
    """,
    ),
    "typescript": (
        "greet(name: string): string",
        """
        #- base.ts
        export abstract class Base<T> {
          /**
           * Says hello.
           * @param name who
           */
          @logged()
          greet(name: string): string { return name }
        }
        #- child.ts
        import { Base } from './base'  <- import
        class Child extends Base<number> {
          run() { this.greet('a') }  <- call
        }
    """,
    ),
    "tsx": (
        "greet(name: string)",
        """
        #- base.tsx
        export class Base {
          // Says hello.
          greet(name: string) { return <b>{name}</b> }
        }
        #- child.tsx
        import { Base } from './base'  <- import
        class Child extends Base {
          run() { return <p>{this.greet('a')}</p> }  <- call
        }
    """,
    ),
    "go": (
        "func (b *Base) greet(name string) string",
        """
        #- go.mod
        module example.com/m
        #- base/base.go
        package base
        type Base struct{}
        // Says hello.
        // More.
        func (b *Base) greet(name string) string { return name }
        #- child.go
        package main
        import "example.com/m/base"  <- import
        type Child struct{ base.Base }
        func (c Child) run() { c.greet("a") }  <- call
    """,
    ),
    "java": (
        "public String greet(String name)",
        """
        #- a/Base.java
        package a;
        public class Base {
          /** Says hello. */
          @SuppressWarnings("all")
          public String greet(String name) { return name; }
        }
        #- b/Child.java
        package b;
        import a.Base;  <- import
        class Child extends Base {
          void run() { greet("a"); }  <- call
        }
    """,
    ),
    "kotlin": (
        "fun greet(name: String): String",
        """
        #- a/Base.kt
        package a
        open class Base {
            /** Says hello. */
            fun greet(name: String): String = name
        }
        #- b/Child.kt
        package b
        import a.Base  <- import
        class Child : Base() {
            fun run() {
                this.greet("a")  <- call
            }
        }
    """,
    ),
    "csharp": (
        "public string greet(string name)",
        """
        #- Base.cs
        namespace A.Core;
        public class Base {
            /// <summary>
            /// Says hello.
            /// </summary>
            [Obsolete]
            public string greet(string name) => name;
        }
        #- Child.cs
        using A.Core;  <- import
        namespace B {
            class Child : Base {
                void Run() { var child = new Child(); child.greet("a"); }  <- call
            }
        }
    """,
    ),
    "rust": (
        "fn greet(&self, name: &str) -> u8",
        """
        #- src/lib.rs
        #- src/base.rs
        pub trait Base {
            /// Says hello.
            #[inline]
            fn greet(&self, name: &str) -> u8 { 1 }
        }
        #- src/child.rs
        use crate::base::{self, Base};  <- import
        struct Child;
        impl Base for Child {}
        impl Child {
            fn run(&self) { self.greet("a"); }  <- call
        }
    """,
    ),
    "cpp": (
        "const char *greet(int times) const",
        """
        #- include/base.h
        namespace app {
        class Base {
         public:
          // Says hello.
          const char *greet(int times) const { return ""; }
        };
        }
        #- child.cpp
        #include "base.h"  <- import
        class Child : public app::Base { void run(); };
        void Child::run() { this->greet(1); }  <- call
    """,
    ),
    "ruby": (
        "def greet(name)",
        """
        #- lib/base.rb
        class Base
          # Says hello.
          def greet(name)
          end
        end
        #- lib/child.rb
        require_relative "base"  <- import
        class Child < Base
          def run
            greet "a"  <- call
          end
        end
    """,
    ),
    "php": (
        "public function greet(string $name): string",
        r"""
        #- Base.php
        <?php
        namespace App\Core;
        class Base {
            /** Says hello. */
            public function greet(string $name): string { return $name; }
        }
        #- Child.php
        <?php
        namespace App;
        use App\Core\Base;  <- import
        class Child extends Base {
            function run() { $this->greet("a"); }  <- call
        }
    """,
    ),
}


@pytest.mark.parametrize("language", PROJECTS)
def test_language_provides_definitions_calls_subclasses_and_imports(language):
    signature, text = PROJECTS[language]
    with index_project(text) as (graph, marks):
        locations = {label: location for location, label in marks.items()}
        [greet] = graph.find_definitions("Base.greet")
        assert (greet.kind, greet.signature, greet.doc) == ("method", signature, "Says hello.")
        assert [(call.path, call.line, call.certain) for call in graph.find_callers("greet")] == [
            (*locations["call"], True)
        ]
        assert graph.find_callers("greet")[0].caller.lower() == "child.run"
        assert [item.name for item in graph.find_subclasses("Base")] == ["Child"]
        assert [(item.path, item.line) for item in graph.find_importers(greet.path)] == [locations["import"]]
        assert greet.path in graph.list_imported_paths(locations["import"][0])


def test_c_provides_definitions_and_calls():
    with index_project("""
        #- list.h
        #define LIMIT 8
        typedef struct { int size; } List;
        List *list_new(int size);
        #- list.c
        #include "list.h"
        /* Makes a list. */
        List *list_new(int size) { return 0; }
        #- main.c
        #include <stdio.h>
        #include "list.h"
        static int helper(void) { return 1; }
        int main(void) { list_new(helper()); }
        #- other.c
        static int helper(void) { return helper(); }
    """) as (graph, _):
        assert [(d.name, d.kind) for d in graph.get_outline("list.h")] == [
            ("LIMIT", "constant"),
            ("List", "class"),
            ("List.size", "variable"),
            ("list_new", "function"),
        ]
        definition = graph.find_definitions("list_new")[0]
        assert (definition.path, definition.signature, definition.doc) == (
            "list.c",
            "List *list_new(int size)",
            "Makes a list.",
        )
        assert [(call.path, call.caller) for call in graph.find_callers("list.c::list_new")] == [("main.c", "main")]
        assert [(call.path, call.certain) for call in graph.find_callers("main.c::helper")] == [("main.c", True)]
        assert [item.path for item in graph.find_importers("list.h")] == ["list.c", "main.c"]
