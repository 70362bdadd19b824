"""Tracks a session's mode, model and configuration options, and restores them in a restarted agent.

A `state` has the shape of the result of `session/new`, and holds what the editor currently shows.
"""

from collections.abc import Callable
from contextlib import suppress

from afterword_acp.jsonrpc import Message, RpcError, as_object, as_objects

# By method: its parameter, and the group and key that hold the current value in a state.
_SELECTORS = {
    "session/set_model": ("modelId", "models", "currentModelId"),
    "session/set_mode": ("modeId", "modes", "currentModeId"),
}
_SET_OPTION = "session/set_config_option"
METHODS = (*_SELECTORS, _SET_OPTION)


def apply_response(state: Message, method: str, params: Message, result: Message) -> Message:
    """The state after the agent has accepted a request with one of `METHODS`."""
    if method == _SET_OPTION:
        return _replace_options(state, as_objects(result.get("configOptions")))
    parameter, group, key = _SELECTORS[method]
    previous, value = as_object(state.get(group)).get(key), params.get(parameter)
    state = state | {group: as_object(state.get(group)) | {key: value}}
    # An agent may expose the same selector as an option too, whose stale value would then be restored over it.
    options = [
        option | {"currentValue": value}
        if (option.get("category"), option.get("currentValue")) == (parameter.removesuffix("Id"), previous)
        else option
        for option in as_objects(state.get("configOptions"))
    ]
    return _replace_options(state, options)


def apply_update(state: Message, update: Message) -> Message:
    """The state after a `session/update`, with which the agent reports a change of its own."""
    if update.get("sessionUpdate") == "current_mode_update":
        return apply_response(state, "session/set_mode", {"modeId": update.get("currentModeId")}, {})
    if update.get("sessionUpdate") == "config_option_update":
        return _replace_options(state, as_objects(update.get("configOptions")))
    return state


def restore_state(expected: Message, actual: Message, call: Callable[[str, Message], Message]) -> Message:
    """Sets each value in which `actual` differs from `expected`. Returns the state that the agent ends up in."""

    def set_value(method: str, params: Message) -> None:
        nonlocal actual
        with suppress(RpcError):
            actual = apply_response(actual, method, params, call(method, params))

    for method, (parameter, group, key) in _SELECTORS.items():
        if (value := as_object(expected.get(group)).get(key)) not in (None, as_object(actual.get(group)).get(key)):
            set_value(method, {parameter: value})
    # The model comes first, since selecting one resets the options that depend on it, such as reasoning effort.
    for option in sorted(
        as_objects(expected.get("configOptions")), key=lambda option: option.get("category") != "model"
    ):
        current = {each.get("id"): each.get("currentValue") for each in as_objects(actual.get("configOptions"))}
        if (value := option.get("currentValue")) != current.get(option.get("id")):
            value_type = {"type": "boolean"} if isinstance(value, bool) else {}
            set_value(_SET_OPTION, {"configId": option.get("id"), "value": value, **value_type})
    return actual


def build_updates(shown: Message, actual: Message) -> list[Message]:
    """The `session/update`s that correct an editor which shows `shown`."""
    updates: list[Message] = []
    if (mode := as_object(actual.get("modes")).get("currentModeId")) not in (
        None,
        as_object(shown.get("modes")).get("currentModeId"),
    ):
        updates.append({"sessionUpdate": "current_mode_update", "currentModeId": mode})
    if (options := actual.get("configOptions")) and options != shown.get("configOptions"):
        updates.append({"sessionUpdate": "config_option_update", "configOptions": options})
    return updates


def _replace_options(state: Message, options: list[Message]) -> Message:
    return state | {"configOptions": options} if options else state
