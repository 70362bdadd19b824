"""Resolution in TypeScript, JavaScript, Go and Java."""

from support.marked import assert_callers, index_project


def test_typescript_barrels_aliases_and_defaults():
    assert_callers(
        "src/util/money.ts::round",
        """
        #- tsconfig.json
        { "extends": "./base", /* comment */ }
        #- base.json
        { "compilerOptions": { "paths": { "@/*": ["./src/*"], }, } }
        #- src/util/money.ts
        export default function round(value: number) { return Math.round(value) }
        export { round, round as toCents }
        #- src/util/index.ts
        export * from './money.js'
        export { default as nearest } from './money'
        #- src/app.ts
        import whole from './util/money'
        import { round as r, toCents, nearest } from '@/util'
        import * as util from './util'
        import { round } from 'lodash'
        whole(1)  <- certain
        r(1)  <- certain
        toCents(1)  <- certain
        nearest(1)  <- certain
        util.round(1)  <- certain
        round(1)
        async function later() {
          const { round: lazy } = await import('./util')
          lazy(1)  <- certain
        }
    """,
    )


def test_a_monorepos_package_is_found_by_its_name():
    assert_callers(
        "greet",
        """
        #- packages/core/package.json
        { "name": "@acme/core", "exports": { ".": { "import": "./dist/main.js" } } }
        #- packages/core/src/main.ts
        export const greet = () => 1
        #- apps/web/page.ts
        import { greet } from '@acme/core'
        greet()  <- certain
    """,
    )


def test_typescript_members():
    assert_callers(
        "Repo.find",
        """
        #- a.ts
        interface Finder { find(id: number): string }
        export class Repo implements Finder { find(id: number) { return '' } }
        class Cached extends Repo {
          warm() { this.find(1) }  <- certain
        }
        type Context = { repo: Repo }
        async function open<T>(): Promise<Repo> { return new Repo() }
        class Service {
          private spare = new Repo()
          constructor(private readonly repo: Repo, private rows: string[]) {}
          async run(finder: Finder, { repo }: Context, all: Array<Repo>, loose: any) {
            this.repo.find(1)  <- certain
            this.spare?.find(1)  <- certain
            repo.find(1)  <- certain
            for (const one of all) one.find(1)  <- certain
            const opened = await open<string>()
            opened.find(1)  <- certain
            finder.find(1)  <- possible
            loose.find(1)  <- possible
            loose.find(1, 2)
            this.rows.find(Boolean)
          }
        }
        let late
        beforeEach(() => { late = new Repo() })
        it('finds', () => late.find(1))  <- certain
    """,
    )


def test_commonjs():
    assert_callers(
        "lib/parse.js::parse",
        """
        #- lib/parse.js
        function parse() {}
        module.exports = { parse, read: parse }
        #- app.js
        const lib = require('./lib/parse')
        const { parse: p, read } = require('./lib/parse')
        const { parse } = require('url')
        lib.parse()  <- certain
        p()  <- certain
        read()  <- certain
        parse()
        JSON.parse('1')
    """,
    )


def test_a_commonjs_module_that_is_a_function():
    assert_callers(
        "build",
        """
        #- build.js
        function build() {}
        module.exports = build
        #- app.js
        const make = require('./build')
        make()  <- certain
    """,
    )


def test_rendering_a_component_calls_it():
    assert_callers(
        "Button",
        """
        #- button.tsx
        export const Button = () => <button />
        #- page.jsx
        import { Button } from './button'
        export const Page = () => <div><Button /></div>  <- certain
    """,
    )


GO = """
    #- go.mod
    module example.com/shop
    #- store/store.go
    package store
    type Saver interface { Save(id int) error }
    type Disk struct{}
    type Disks []*Disk
    func Open[T any]() (*Disk, error) { return &Disk{}, nil }
    #- store/save.go
    package store
    func (d *Disk) Save(id int) error { return nil }
    #- main.go
    package main
    import (
        "testing"
        db "example.com/shop/store"
        "example.org/other/store"
    )
    type Server struct {
        *db.Disk
        spare db.Disk
    }
    func (s *Server) run(saver db.Saver, all db.Disks, theirs *store.Disk, t *testing.T) {
        s.Save(1)  <- certain
        s.Disk.Save(1)  <- certain
        s.spare.Save(1)  <- certain
        if disk, err := db.Open[int](); err == nil { disk.Save(1) }  <- certain
        for _, disk := range all {
            disk.Save(1)  <- certain
        }
        new(db.Disk).Save(1)  <- certain
        saver.Save(1)  <- possible
        theirs.Save(1)
        t.Save(1)
    }
"""


def test_go_packages_embedding_and_interfaces():
    assert_callers("Disk.Save", GO)


def test_a_go_interface_is_implemented_without_being_named():
    with index_project(GO) as (graph, _):
        assert [item.name for item in graph.find_subclasses("Saver")] == ["Server", "Disk"]
        assert [call.path for call in graph.find_callers("store.Open")] == ["main.go"]


def test_java_packages_imports_overloads_and_inner_classes():
    assert_callers(
        "Cart.add",
        """
        #- src/shop/Cart.java
        package shop;
        public class Cart {
          public Cart add(int item) { return this; }
          public static Cart add(int a, int b) { return null; }
          class Line {
            void put(int add) { add(add); }  <- certain
            void outer() { Cart.this.add(1); }  <- certain
          }
        }
        #- test/shop/Same.java
        package shop;
        class Same extends Cart {
          void run() { super.add(1); }  <- certain
        }
        #- src/web/Page.java
        package web;
        import java.util.List;
        import shop.*;
        import static shop.Cart.add;
        class Page {
          private Cart cart;
          void run(List<Cart> carts) {
            cart.add(1);  <- certain
            add(1, 2);  <- certain
            shop.Cart.add(1, 2);  <- certain
            carts.get(0).add(1);  <- certain
            for (var one : carts) one.add(1);  <- certain
            carts.forEach(one -> one.add(1));  <- possible
            carts.add(cart);
            cart.add(1, 2, 3);
          }
        }
    """,
    )


def test_java_anonymous_classes_and_constructors():
    assert_callers(
        "Task.Task",
        """
        #- Task.java
        class Task {
          Task(int size) {}
          static Task make() {
            return new Task(1) { void run() {} };  <- certain
          }
        }
        class Job extends Task {
          Job() { super(1); }  <- certain
          Object other = new Job();
          Object made = Task.make();
        }
    """,
    )


def test_importers_by_directory_package_name_and_versioned_module():
    with index_project("""
        #- web/package.json
        { "name": "@acme/ui" }
        #- web/src/index.ts
        export const a = 1
        #- web/src/deep/b.ts
        import { a } from '..'  <- script
        import '../index.js'  <- script
        import './index'
        #- site/page.ts
        import { a } from '@acme/ui'  <- script
        #- go.mod
        module example.com/shop/v2
        #- shop.go
        package shop
        #- cmd/main.go
        package main
        import "example.com/shop/v2"  <- go
    """) as (graph, marks):
        actual = {(affected.path, affected.line): "script" for affected in graph.find_importers("web/src/index.ts")}
        assert actual | {(affected.path, affected.line): "go" for affected in graph.find_importers("shop.go")} == marks


def test_only_scripts_share_a_global_scope():
    assert_callers(
        "fetch",
        """
        #- static/net.js
        function fetch() {}
        #- static/page.js
        fetch()  <- possible
        #- src/net.js
        export function fetch() {}
        #- src/page.js
        export const load = () => fetch()
    """,
    )
