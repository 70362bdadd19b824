from support.marked import assert_callers


def test_aliases_are_followed_and_same_name_definitions_excluded():
    assert_callers(
        "billing.py::charge",
        """
        #- billing.py
        def charge(): ...
        debit = charge
        #- shop.py
        import billing as b
        from billing import charge as pay, debit
        def checkout():
            pay()  <- certain
            b.charge()  <- certain
            debit()  <- certain
        def shadowed(pay):
            pay()
        #- battery.py
        def charge(): ...
        def dock(): charge()
    """,
    )


def test_re_exports_stars_and_relative_imports():
    assert_callers(
        "reverse",
        """
        #- web/__init__.py
        #- web/urls/__init__.py
        from .base import *
        from .base import reverse as url_for
        #- web/urls/base.py
        def reverse(name): ...
        #- web/views.py
        from . import urls
        from .urls import reverse, url_for
        import web.urls.base
        reverse("home")  <- certain
        url_for("home")  <- certain
        urls.reverse("home")  <- certain
        web.urls.base.reverse("home")  <- certain
        [1, 2].reverse()
    """,
    )


def test_an_alias_below_a_source_root_with_no_init_files():
    assert_callers(
        "send",
        """
        #- api/services/mail.py
        def send(): ...
        #- api/routes/signup.py
        from services.mail import send as deliver
        from services import mail as postman
        def signup():
            deliver()  <- certain
            postman.send()  <- certain
    """,
    )


def test_a_list_append_is_not_the_function_append():
    assert_callers(
        "append",
        """
        #- journal.py
        def append(entry): ...
        #- app.py
        import journal
        def run(unknown):
            rows = []
            rows.append(1)
            unknown.append(1)
            journal.append(1)  <- certain
    """,
    )


def test_delegation_is_not_recursion():
    assert_callers(
        "Mailer.send",
        """
        #- mail.py
        import smtplib
        class Transport:
            def send(self, body): ...
        class Mailer:
            def __init__(self, spare: smtplib.SMTP):
                self.transport = Transport()
                self.spare = spare
            def send(self, body):
                self.transport.send(body)
                self.spare.send(body)
        Mailer(None).send("hi")  <- certain
    """,
    )


def test_a_library_call_is_not_bound_to_a_workspace_function_of_that_name():
    assert_callers(
        "util/html.py::escape",
        """
        #- util/html.py
        def escape(text): ...
        #- page.py
        import re
        from html import escape
        from util import html
        escape("a")
        re.escape("a")
        html.escape("a")  <- certain
    """,
    )


def test_a_library_result_is_external_unless_it_passes_an_argument_through():
    assert_callers(
        "Route.match",
        """
        #- route.py
        import copy, re
        class Route:
            def match(self, path): ...
        PATTERN = re.compile("a")
        def run(table):
            PATTERN.match("a")
            copy.deepcopy(table).match("a")  <- possible
    """,
    )


def test_a_static_call_is_not_a_construction():
    assert_callers(
        "Order",
        """
        #- order.py
        class Order:
            @staticmethod
            def parse(text): ...
        #- app.py
        from order import Order
        Order.parse("a")
        Order()  <- certain
    """,
    )


def test_a_constructor_is_called_through_its_class_subclasses_and_super():
    assert_callers(
        "Base.__init__",
        """
        #- a.py
        class Base:
            def __init__(self, size): ...
        class Plain(Base): ...
        class Own(Base):
            def __init__(self):
                super().__init__(1)  <- certain
        Base(1)  <- certain
        Plain(1)  <- certain
        Own()
    """,
    )


def test_overrides():
    assert_callers(
        "Square.area",
        """
        #- shapes.py
        class Shape:
            def area(self): ...
            def describe(self):
                self.area()  <- certain
            def draw(self):
                self.area()  <- possible
        class Square(Shape):
            def area(self): ...
            def draw(self): ...
        class Tile(Square):
            def area(self):
                super().area()  <- certain
        class Circle(Shape):
            def grow(self):
                self.area()
        def measure(shape: Shape, square: Square):
            shape.area()  <- possible
            square.area()  <- possible
            Square().area()  <- certain
            Shape().area()
            Tile().area()
    """,
    )


def test_super_in_a_mixin_may_reach_a_sibling():
    assert_callers(
        "Store.save",
        """
        #- a.py
        class Store:
            def save(self): ...
        class Logged:
            def save(self):
                super().save()  <- possible
        class Unused:
            def save(self):
                super().save()
        class Both(Logged, Store): ...
    """,
    )


def test_annotations_assignments_and_results_give_types():
    assert_callers(
        "Cart.total",
        """
        #- a.py
        from typing import Optional
        class Cart:
            def total(self): ...
            def __enter__(self):
                return self
        class Bill:
            def total(self): ...
        def make(): return Cart()
        async def fetch() -> "Cart": ...
        class Shop:
            @property
            def cart(self) -> Cart: ...
        async def run(one: Optional[Cart], many: list[Cart], named: dict[str, Cart], bill: Bill | None, shop: Shop):
            one.total()  <- certain
            [cart.total() for cart in many]  <- certain
            for name, cart in named.items():
                cart.total()  <- certain
            make().total()  <- certain
            (await fetch()).total()  <- certain
            shop.cart.total()  <- certain
            with Cart() as opened:
                opened.total()  <- certain
            bound = one.total
            bound()  <- certain
            bill.total()
            either = Cart()
            if bill:
                either = Bill()
            either.total()  <- possible
    """,
    )


def test_mismatched_arguments_exclude_a_method():
    assert_callers(
        "Cache.put",
        """
        #- a.py
        class Cache:
            def put(self, key, value, *, ttl=0): ...
        def run(thing, pair):
            thing.put(1, 2)  <- possible
            thing.put(1, value=2, ttl=3)  <- possible
            thing.put(*pair)  <- possible
            thing.put(1)
            thing.put(1, 2, 3)
            thing.put(1, 2, block=True)
            thing.put(x for x in pair)
    """,
    )


def test_decorators_and_callable_variables_have_callers():
    assert_callers(
        "cached",
        """
        #- a.py
        import functools
        cached = functools.lru_cache(8)
        #- b.py
        from a import cached
        @cached  <- certain
        def slow(): ...
    """,
    )


def test_a_protocol_may_dispatch_to_any_class_with_its_methods():
    assert_callers(
        "File.close",
        """
        #- a.py
        from typing import Protocol
        class Closer(Protocol):
            def close(self): ...
        class File:
            def close(self): ...
        def finish(it: Closer):
            it.close()  <- possible
    """,
    )


def test_a_pytest_fixture_gives_its_type_to_a_test():
    assert_callers(
        "Client.get",
        """
        #- app.py
        class Client:
            def get(self, url): ...
        #- tests/conftest.py
        import pytest
        from app import Client
        @pytest.fixture(scope="session")
        def client():
            yield Client()
        @pytest.fixture
        def headers():
            return {}
        #- tests/web/test_home.py
        def test_home(client, headers):
            client.get("/")  <- certain
            headers.get("a")
        def helper(client):
            client.get("/")  <- possible
    """,
    )


def test_cyclic_definitions_terminate():
    assert_callers(
        "A.run",
        """
        #- a.py
        from b import B, x
        from b import *
        class A(B):
            def run(self): ...
        x.run()  <- possible
        #- b.py
        from a import *
        from a import A, x
        class B(A): ...
    """,
    )


def test_a_module_named_like_a_library_is_not_its_import_target():
    assert_callers(
        "from_url",
        """
        #- app/cache/redis.py
        import redis
        def from_url(url):
            return redis.from_url(url)
        #- app/main.py
        import redis
        from app.cache import redis as ours
        redis.from_url("a")
        ours.from_url("a")  <- certain
    """,
    )


def test_a_workspace_that_is_the_package_itself():
    assert_callers(
        "charge",
        """
        #- __init__.py
        #- billing.py
        def charge(): ...
        #- web/views.py
        from shop.billing import charge
        charge()  <- certain
    """,
    )


def test_a_lazy_re_export_is_possible():
    assert_callers(
        "load",
        """
        #- pkg/__init__.py
        def __getattr__(name): ...
        #- pkg/io.py
        def load(): ...
        #- app.py
        import pkg
        from pkg import load
        pkg.load()  <- possible
        load()  <- possible
    """,
    )


def test_a_default_argument_is_evaluated_outside_its_function():
    assert_callers(
        "now",
        """
        #- a.py
        def now(): ...
        def stamp(
            now=now(),  <- certain
        ):
            now()
    """,
    )


def test_a_decorator_marks_its_function_and_not_a_lambda_between():
    assert_callers(
        "A.make",
        """
        #- a.py
        class A:
            def make(self): ...
            @staticmethod
            @retry(when=lambda: True)
            def run(other):
                other.make()  <- possible
    """,
    )


def test_a_global_declaration_binds_the_module_variable():
    assert_callers(
        "Pool.close",
        """
        #- a.py
        class Pool:
            def close(self): ...
        class Closed:
            def close(self): ...
        pool = Closed()
        def start():
            global pool
            pool = Pool()
        def stop():
            pool.close()  <- possible
    """,
    )


def test_an_abstract_collection_may_be_a_workspace_class():
    text = """
        #- a.py
        from collections.abc import Iterable, Mapping
        class Headers:
            def __iter__(self): ...
            def get(self, key): ...
        class Client:
            def get(self, url): ...
        def run(headers: Mapping, plain: dict, body: Iterable):
            headers.get("a")%s
            plain.get("a")
            body.get("a")  <- possible
    """
    assert_callers("Headers.get", text % "  <- possible")
    assert_callers("Client.get", text % "")
