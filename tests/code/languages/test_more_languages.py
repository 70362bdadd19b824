"""Calls in Swift, Dart, Scala, Lua, shell and SQL."""

from afterword.code.parsing.extraction import extract_facts, get_searchable_text
from support.marked import assert_callers, index_project


def list_definitions(path, text):
    return [(d.name, d.kind, d.line, d.end_line) for d in extract_facts(path, text).definitions]


def test_swift_resolves_receivers_across_a_module():
    assert_callers(
        "Meter.read",
        """
        #- Sources/Tram/Meter.swift
        struct Meter { func read() -> Int { 1 } }
        struct Book { func read() -> Int { 2 } }
        #- Sources/Tram/Bill.swift
        extension Meter {
            func twice() -> Int { 2 * read() }  <- certain
        }
        func total(_ meter: Meter, of book: Book, rows: [Int]) async throws -> Int {
            let spare = Meter()
            _ = book.read()
            _ = 1 + spare.read()  <- certain
            _ = try await meter.read()  <- certain
            return rows.map { $0.read() }  <- possible
        }
        #- Tests/TramTests/MeterTests.swift
        @testable import Tram
        let value = Meter().read()  <- certain
    """,
    )


def test_scala_resolves_imports_and_calls_without_parentheses():
    assert_callers(
        "Meter.read",
        """
        #- tram/Meter.scala
        package tram
        class Meter { def read: Int = 1 }
        object Meter { def create(): Meter = new Meter }
        class Book { def read: Int = 2 }
        #- app/Bill.scala
        package app
        import tram.{Book, Meter => Gauge}
        class Bill(gauge: Gauge, book: Book) {
          def first = gauge.read  <- certain
          def second = book.read
          def third = { val spare = new Gauge(); spare.read }  <- certain
        }
    """,
    )


def test_lua_follows_require_to_the_returned_table():
    assert_callers(
        "lua/tram/fare.lua::M.round",
        """
        #- lua/tram/fare.lua
        local M = {}
        function M.round(cents) return cents end
        function M:total() return self.round(1) end  <- certain
        return M
        #- lua/tram/other.lua
        local M = {}
        M.round = function() end
        return M
        #- lua/tram/init.lua
        local fare = require("tram.fare")
        local other = require "tram.other"
        local round = require("tram.fare").round
        fare.round(1)  <- certain
        other.round(1)
        round(2)  <- certain
    """,
    )


def test_shell_follows_source():
    assert_callers(
        "lib/log.sh::log-line",
        """
        #- lib/log.sh
        log-line() { echo "$1"; }
        #- deploy.sh
        source "$(dirname "$0")/lib/log.sh"
        echo log-line
        result=$(log-line started)  <- certain
        trap log-line EXIT  <- certain
        #- unrelated.bash
        log-line maybe  <- possible
    """,
    )


def test_dart_resolves_package_imports_and_receivers():
    assert_callers(
        "Meter.read",
        """
        #- pubspec.yaml
        name: tram
        #- lib/meter.dart
        class Meter { int read() => 1; }
        class Book { int read() => 2; }
        #- bin/bill.dart
        import 'package:tram/meter.dart';
        class Bill {
          final Meter meter;
          Bill(this.meter);
          String describe(Book book) {
            final spare = Meter();
            book.read(); // meter.read()
            spare.read();  <- certain
            rows.forEach((row) => row.read());  <- possible
            print('meter.read() is');
            return 'Total: ${meter.read()} }';  <- certain
          }
        }
    """,
    )


def test_dart_declarations():
    text = """\
@immutable
abstract class Fare<T extends Object> extends Base with Logging implements Comparable<Fare<T>> {
  static const zones = {'a': 1};
  Fare.free({int cents = 0}) : tags = const {}, super(cents) {
  }
  int get cents => 1;
  bool operator <(Fare other) => true;
  Future<List<int>> load<R>(void Function(int) done) async {}
}
enum Zone { inner(1), outer(2); const Zone(int rate); }
typedef Callback = void Function();
"""
    assert list_definitions("fare.dart", text) == [
        ("Fare", "class", 2, 9),
        ("Fare.zones", "variable", 3, 3),
        ("Fare.free", "method", 4, 5),
        ("Fare.cents", "method", 6, 6),
        ("Fare.operator", "method", 7, 7),
        ("Fare.load", "method", 8, 8),
        ("Zone", "class", 10, 10),
        ("Zone.inner", "constant", 10, 10),
        ("Zone.outer", "constant", 10, 10),
        ("Zone.Zone", "method", 10, 10),
        ("Callback", "type", 11, 11),
    ]
    assert extract_facts("fare.dart", text).scopes[1].bases == ["Base", "Logging", "Comparable"]


def test_sql_uses_of_a_table_are_calls():
    assert_callers(
        "rides",
        """
        #- schema.sql
        CREATE TABLE public."rides" (id int PRIMARY KEY);
        #- reports.sql
        CREATE TABLE fares (ride int REFERENCES rides(id));  <- possible
        CREATE FUNCTION count_rides() RETURNS int AS $$
        BEGIN
          -- FROM rides
          IF true THEN PERFORM 1 FROM rides; END IF;  <- possible
        END $$ LANGUAGE plpgsql;
        CREATE VIEW recent AS SELECT * FROM fares JOIN rides ON true;  <- possible
    """,
    )


def test_sql_routines_of_each_dialect_are_defined():
    text = """\
CREATE OR ALTER PROCEDURE [dbo].[close_day] @day date AS
BEGIN
  EXEC dbo.audit @day;
END
GO
CREATE DEFINER=`root`@`%` FUNCTION `round_fare`(cents INT) RETURNS INT
BEGIN
  RETURN CASE WHEN cents > 0 THEN 5 END;
END;
CREATE TABLE rides (id int);
ALTER TABLE rides ADD COLUMN zone text;
"""
    assert sorted(list_definitions("schema.sql", text), key=lambda each: each[2]) == [
        ("close_day", "function", 1, 5),
        ("round_fare", "function", 6, 9),
        ("rides", "class", 10, 10),
        ("rides.id", "variable", 10, 10),
        ("rides.zone", "variable", 11, 11),
    ]


def test_sql_rows_are_not_searchable():
    text = (
        "INSERT INTO riders VALUES (1, 'first (a)'),\n(2, 'second');\nCOPY riders FROM stdin;\n3\tthird\n\\.\nSELECT 1;"
    )
    assert get_searchable_text("dump.sql", text, []).split("\n") == [
        "INSERT INTO riders VALUES (0)",
        ";",
        "COPY riders ;",
        "",
        "",
        "SELECT 1;",
    ]


def test_other_extensions_and_file_names_use_their_language():
    with index_project("""
        #- kernel.cu
        int launch() { return 0; }
        #- Rakefile
        def launch; end
        #- app.wsgi
        def launch(): ...
    """) as (graph, _):
        assert {d.path for d in graph.find_definitions("launch")} == {"kernel.cu", "Rakefile", "app.wsgi"}


def test_swift_records_a_return_type():
    assert extract_facts("a.swift", "func create(a: Int) -> Meter { Meter() }").scopes[1].return_type == "Meter"
