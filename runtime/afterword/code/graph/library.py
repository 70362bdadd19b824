"""Assumptions about code outside the workspace: which operations on it can return workspace objects."""

from afterword.code.graph.values import UNKNOWN, External, Unknown, Value
from afterword.code.languages.language import Language
from afterword.code.languages.nodes import split_to_set
from afterword.code.parsing.facts import AWAIT, EACH, INDEX, NTH, get_last_name

# Container methods that return one item.
_ITEM_ACCESSORS = split_to_set("""
    get pop popleft setdefault shift at find findLast peek poll remove next getFirst getLast removeFirst removeLast
    peekLast pollLast orElse orElseThrow getOrDefault getValue computeIfAbsent get_nowait result deref
""")
# Container methods that return a container of the same items.
_CONTAINER_TRANSFORMS = split_to_set("copy values slice filter concat sort reverse toSorted iterator subList")
# Functions that may return one of their arguments.
_PASSTHROUGH_FUNCTIONS = split_to_set("""
    getattr deepcopy copy min max sum reduce cast partial partialmethod wraps update_wrapper choice loads load type
    import_module __import__ reload enter_context enterContext enterClassContext run run_until_complete wait_for proxy
    ref replace_all closing nullcontext super staticmethod classmethod property cache lru_cache field __new__ __get__
    assign create freeze bind call apply require structuredClone then resolve
    requireNonNull newInstance invoke getKey valueOf new append make
""")


def resolve_attribute(value: External, name: str, language: Language) -> list[Value]:
    if value.role == "name":
        return [External(f"{value.name}.{name}", "name", is_third_party=value.is_third_party)]
    if value.role == "value" and language.lacks_member(value.name, name):
        return [Unknown(name)]  # A check such as `isinstance` must have excluded this type.
    if value.role == "member" and not language.hides_library_fields:
        return [Unknown(name)]
    return [External(name, "member", value.items)]


def resolve_call_result(value: External) -> list[Value]:
    name = get_last_name(value.name)
    if value.items and name in _CONTAINER_TRANSFORMS:
        return [External("list", items=value.items[-1:])]
    if value.items and name == "items":
        return [External("list", items=((External("tuple", items=value.items),),))]
    if name in _ITEM_ACCESSORS:
        return _get_item_values(value)
    if value.role == "name" and (name == "replace" or (value.is_third_party and name[:1].islower())):
        return UNKNOWN  # Unlike `str.replace`, the function `replace` copies a record.
    return UNKNOWN if name in _PASSTHROUGH_FUNCTIONS or value.role == "value" else [External(name)]


def resolve_step(value: External, step: str, language: Language) -> list[Value]:
    """The result of indexing, iterating over, awaiting or unpacking `value`."""
    if step == AWAIT:
        return _get_item_values(value) if value.items else [value]
    if step == INDEX and value.role == "name":  # `Generic[T]` is still `Generic`, unlike `sys.modules[x]`.
        return [value] if get_last_name(value.name)[:1].isupper() else UNKNOWN
    if step.startswith(NTH) and value.name == "tuple" and len(value.items) > 1:
        return list(value.items[int(step[1:])]) if int(step[1:]) < len(value.items) else UNKNOWN
    if step.startswith(NTH) and language.has_multiple_results:
        return [value]
    if value.role != "value" or (value.name.lower() == "tuple" and len(value.items) > 1):
        return UNKNOWN
    if step == EACH and len(value.items) > 1:
        return list(value.items[0]) if language.iterates_mapping_keys else UNKNOWN
    return _get_item_values(value)


def _get_item_values(value: External) -> list[Value]:
    return list(value.items[-1]) if value.items and value.items[-1] else UNKNOWN
