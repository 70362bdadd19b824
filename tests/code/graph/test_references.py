"""Uses of a definition other than calls, and the questions that follow them."""

import pytest

from afterword.errors import NotFound
from support.marked import index_project


def assert_references(symbol, text):
    """The references are exactly the lines marked `certain` or `possible`."""
    with index_project(text) as (graph, marks):
        actual = {(r.path, r.line): "certain" if r.certain else "possible" for r in graph.find_references(symbol)}
    assert actual == marks


def test_python_function_as_a_value():
    assert_references(
        "clean",
        """
        #- rides.py
        def clean(rows): ...
        __all__ = ["clean"]  <- possible
        #- jobs.py
        import rides
        from rides import (
            clean,  <- certain
            clean as tidy,  <- certain
        )
        # clean is fast
        def run(pool, step=clean):  <- certain
            pool.submit(tidy)  <- certain
            pool.submit(rides.clean)  <- certain
            pool.submit(clean=True, label="not clean yet")
            return f"{clean}"  <- certain
        def shadow(clean):
            return clean
        """,
    )


def test_python_property_field_and_override():
    assert_references(
        "Ride.minutes",
        """
        #- a.py
        class Trip:
            minutes = 0
        class Ride(Trip):
            @property
            def minutes(self): ...
        class Clock:
            minutes = 0
        def bill(ride: Ride, trip: Trip, clock: Clock, other):
            ride.minutes  <- certain
            trip.minutes  <- possible
            clock.minutes
            other.minutes  <- possible
        """,
    )


def test_a_field_that_only_a_method_assigns():
    assert_references(
        "Ride.zone",
        """
        #- a.py
        class Ride:
            def __init__(self, zone):
                self.zone = zone  <- certain
        Ride(1).zone  <- certain
        """,
    )


def test_a_fixture_is_used_by_the_parameters_that_name_it():
    assert_references(
        "ledger",
        """
        #- conftest.py
        import pytest
        @pytest.fixture
        def ledger(): ...
        #- test_a.py
        def test_opens(ledger):  <- certain
            assert ledger  <- certain
        def helper(ledger): ...
        """,
    )


@pytest.mark.parametrize(
    ("symbol", "text"),
    [
        (
            "Ticket",
            """
            #- t.ts
            export interface Ticket {}
            #- index.ts
            export type { Ticket as Pass } from './t';  <- certain
            #- a.ts
            import type { Pass } from './index';  <- certain
            let all: Array<Pass>;  <- certain
            class Day implements Pass {}  <- certain
            const other = { Ticket: 1 };
            """,
        ),
        (
            "Zone.Inner",
            """
            #- a.ts
            enum Zone { Inner }
            enum Ring { Inner }
            const zone = Zone.Inner;  <- certain
            const ring = Ring.Inner;
            """,
        ),
        (
            "save",
            """
            #- a.jsx
            function save() {}
            const button = <b onClick={save} />;  <- certain
            const actions = { save };  <- certain
            const text = <b>save</b>;
            """,
        ),
        (
            "Stop.Name",
            """
            #- a.go
            package a
            type Stop struct { Name string }
            type Line struct { Name string }
            var first = Stop{Name: "a"}  <- certain
            var second = Line{Name: "a"}
            func name(stop *Stop) string { return stop.Name }  <- certain
            """,
        ),
        (
            "Meter.size",
            """
            #- Meter.java
            class Meter {
              int size;
              int size() { return 0; }
            }
            #- Bill.java
            class Bill {
              int read(Meter meter) { return meter.size; }  <- certain
              int other(int size) { return size; }
            }
            """,
        ),
        (
            "Audited",
            """
            #- Audited.java
            @interface Audited {}
            #- Bill.java
            @Audited  <- certain
            class Bill { Class<?> type = Audited.class; }  <- certain
            """,
        ),
        (
            "on_open",
            """
            #- a.c
            static void on_open(void) {}
            #define HANDLER on_open  <- certain
            void start(void) { REGISTER(on_open); }  <- certain
            """,
        ),
        (
            "INNER",
            """
            #- zone.h
            enum zone { INNER };
            #- a.c
            #include "zone.h"
            int first(void) { return INNER; }  <- possible
            """,
        ),
        (
            "LIMIT",
            """
            #- src/lib.rs
            const LIMIT: u8 = 1;
            fn show() { println!("{}", LIMIT); }  <- certain
            """,
        ),
        (
            "load_rider",
            """
            #- a.rb
            class Trips
              before_action :load_rider  <- possible
              def load_rider; end
            end
            """,
        ),
        (
            "Fare.Base",
            """
            #- a.cs
            class Fare { public int Base { get; set; } }
            class Bill { int Read(Fare fare) => fare.Base; }  <- certain
            """,
        ),
        (
            "Fare.BASE",
            """
            #- a.php
            <?php
            class Fare { const BASE = 1; }
            echo Fare::BASE;  <- certain
            """,
        ),
        (
            "Meter",
            """
            #- a.kt
            class Meter
            class Bill(val meter: Meter)  <- certain
            """,
        ),
    ],
)
def test_each_language_finds_uses(symbol, text):
    assert_references(symbol, text)


def test_a_use_on_a_line_that_does_not_parse_is_reported():
    text = '#- a.py\nLIMIT = 1\ndef first():\n    x = LIMIT + "open\ndef second():\n    return LIMIT\n'
    with index_project(text) as (graph, _):
        assert sorted(reference.line for reference in graph.find_references("LIMIT")) == [3, 5]


SHOP = """
    #- conf.py
    RATE = 2
    DOUBLE = RATE * 2
    #- price.py
    from conf import DOUBLE as FACTOR
    def price(): return FACTOR
    class Store:
        def price(self): ...
    #- tests/test_price.py
    from price import price
    def test_price(): assert price()
    #- unused.py
    import conf
"""


def test_impact_follows_constants_and_files():
    with index_project(SHOP) as (graph, _):
        assert [(a.name, a.depth) for a in graph.find_impact("RATE")] == [
            ("DOUBLE", 1),
            ("price", 2),
            ("test_price", 3),
        ]
        assert [(a.path, a.depth) for a in graph.find_impact("conf.py")] == [
            ("price.py", 1),
            ("unused.py", 1),
            ("tests/test_price.py", 2),
        ]


def test_a_position_or_an_alias_names_its_definition():
    with index_project(SHOP) as (graph, _):
        for symbol, expected in [
            ("tests/test_price.py::2:price", "price.py::price"),
            ("price.py::4:price", "price.py::Store.price"),
            ("price.py::2:FACTOR", "conf.py::DOUBLE"),
            ("FACTOR", "conf.py::DOUBLE"),
        ]:
            assert [definition.symbol for definition in graph.find_definitions(symbol)] == [expected]
        with pytest.raises(NotFound):
            graph.find_definitions("price.py::2:missing")


def test_a_limit_stops_early_and_keeps_certain_results():
    noise = "".join(f"#- a{number}.py\ndef run(x): x.get()\n" for number in range(40))
    with index_project(noise + "#- z.py\nclass Cart:\n    def get(self): ...\nCart().get()\n") as (graph, _):
        for find in (graph.find_callers, graph.find_references, graph.find_impact):
            page = find("Cart.get", limit=5)
            assert 5 < len(page) < len(find("Cart.get")) == 41 and page[0].certain


def test_constant_that_a_library_object_exposes():
    assert_references(
        "DEBUG",
        """
        #- site_settings.py
        DEBUG = True
        #- views.py
        import logging
        from framework.conf import settings
        if settings.DEBUG: ...  <- possible
        level = logging.DEBUG
        """,
    )


def test_svelte_store_subscription():
    assert_references(
        "basket",
        """
        #- stores.js
        export const basket = writable([])
        #- Page.svelte
        <script>
          import { basket } from './stores.js'  <- certain
          const my$basket = 1
        </script>
        {#each $basket as item}{item}{/each}  <- certain
        """,
    )
