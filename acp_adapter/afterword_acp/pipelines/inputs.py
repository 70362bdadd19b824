"""Fills the `<+input>` placeholders of a pipeline's template."""

import re
from typing import Any

import yaml

from afterword.errors import UserError
from afterword_acp.jsonrpc import as_object

_PLACEHOLDER = "<+input>"


class PipelineInputs:
    def __init__(self, template: str, branch: str, values: list[str], *, is_input_set: bool = False) -> None:
        """`values` are NAME=VALUE. Raises UserError for an unknown name or a required input without a value."""
        if invalid := [value for value in values if not re.fullmatch(r"[\w.$-]+=.*", value)]:
            raise UserError(f"An input must be NAME=VALUE, not {invalid[0]!r}.")
        # Harness.io would evaluate an expression, so the user would not see the value that they approve.
        if invalid := [value for value in [branch, *values] if "<+" in value or not value.isprintable()]:
            raise UserError(f"{invalid[0]!r} contains an expression or a non-printable character.")
        self._values = dict(value.split("=", 1) for value in values)
        self._required_flags: dict[str, list[bool]] = {}  # By input name, one for each of its placeholders.
        try:
            loaded = as_object(yaml.load(template, yaml.BaseLoader))  # Keeps every scalar as a string.
        except yaml.YAMLError as error:
            raise UserError(f"The pipeline's inputs are not valid YAML: {error}") from None
        if is_input_set and loaded.keys() - {"pipeline"}:
            # A v1 input set has typed values outside `pipeline`, which parsing and dumping would drop or stringify.
            if branch or values or _PLACEHOLDER in template:
                raise UserError("An input set in v1 YAML is sent unchanged. Save the branch and every input in it.")
            self.descriptions, self.yaml = list[str](), template
            return
        pipeline = as_object(loaded.get("pipeline"))
        self._set_branch(pipeline, branch)
        self._fill_placeholders(pipeline)
        if unknown := self._values.keys() - self._required_flags.keys():
            available = ", ".join(self._required_flags) or "none"
            raise UserError(f"The pipeline has no open input {', '.join(sorted(unknown))}. It has: {available}.")
        if missing := [name for name, flags in self._required_flags.items() if any(flags) and name not in self._values]:
            raise UserError(f"The pipeline needs a value for: {', '.join(missing)}. Give inputs, or an input set.")
        self.descriptions = [f"branch {branch}"] * bool(branch)
        for name, value in self._values.items():
            count = len(self._required_flags[name])
            self.descriptions.append(f"{name}={value}" + f" (for all {count} inputs of that name)" * (count > 1))
        self.yaml = yaml.safe_dump({"pipeline": pipeline}, sort_keys=False) if pipeline else ""

    @staticmethod
    def _set_branch(pipeline: dict[str, Any], branch: str) -> None:
        # A pipeline made from a template keeps its inputs one level down.
        definition = as_object(as_object(pipeline.get("template")).get("templateInputs")) or pipeline
        codebase = as_object(as_object(as_object(definition.get("properties")).get("ci")).get("codebase"))
        if branch and "build" not in codebase:
            raise UserError("This pipeline does not ask which branch to build. Leave the branch out.")
        if branch:
            codebase["build"] = {"type": "branch", "spec": {"branch": branch}}
        elif str(codebase.get("build")).startswith(_PLACEHOLDER):
            raise UserError("This pipeline asks which branch to build. Give the branch.")

    def _fill_placeholders(self, node: Any) -> None:
        for item in node if isinstance(node, list) else ():
            self._fill_placeholders(item)
        for key, value in as_object(node).items():
            if not (isinstance(value, str) and value.startswith(_PLACEHOLDER)):
                self._fill_placeholders(value)
                continue
            name = str(node.get("name", key)) if key == "value" else key
            optional = ".default(" in value or ".executionInput(" in value or (key == "value" and "default" in node)
            self._required_flags.setdefault(name, []).append(not optional)
            node[key] = self._values.get(name, value)
