"""The External Tools, in the XML that the IDE keeps them in."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from afterword.errors import UserError

# The IDE substitutes macros unescaped before it splits the parameters, which would corrupt selected text.
# So the selection is passed as positions. The space after the prompt stops a final backslash from escaping the quote.
_PROJECT = '--project "$ProjectFileDir$"'
_FILE = f'{_PROJECT} --file "$FilePath$"'
_SELECTION = (
    f'{_FILE} --selection "$SelectionStartLine$:$SelectionStartColumn$:$SelectionEndLine$:$SelectionEndColumn$"'
)
_PROMPT = '-- "$Prompt$ "'

TOOLS = {
    "Ask": ("Ask about the workspace", f"ask {_PROJECT} {_PROMPT}"),
    "Ask about Selection": ("Ask about the selected lines", f"ask {_SELECTION} {_PROMPT}"),
    "Follow Up": ("Continue the last conversation", f"follow-up {_PROJECT} {_PROMPT}"),
    "Who Calls": ("List the calls to the selected name, or the function at the caret", f"callers {_SELECTION}"),
    "Find References": (
        "List every use of the selected name, or the function at the caret",
        f"references {_SELECTION}",
    ),
    "Review Changes": ("List the decisions that the diff touches, and what it affects", f"review {_FILE}"),
    "Remember": ("Save a note, tied to the selection if there is one", f"remember {_SELECTION} {_PROMPT}"),
    "Decisions for File": ("List what is remembered about this file", f"decisions {_FILE}"),
}

_FILTERS = {
    "Places": "^$FILE_PATH$:$LINE$",
    # $FILE_PATH$ matches only plain ASCII, but a filter must name it. Between \Q and \E it has no effect.
    "Places with other characters": r"^(?<file>(?:[A-Za-z]:|/)[^:]+):$LINE$(?:\Q$FILE_PATH$\E)?",
}
_PROLOG_OR_EPILOG = r"((?:\s|(?><\?.*?\?>|<!--.*?-->))*+)"
_OUTSIDE_ROOT = re.compile(rf"\A{_PROLOG_OR_EPILOG}.*?{_PROLOG_OR_EPILOG}\Z", re.S)
# The IDE treats a missing flag as false.
_FLAGS = (
    *("showInMainMenu", "showInEditor", "showInProject", "showInSearchPopup"),
    *("useConsole", "showConsoleOnStdOut", "showConsoleOnStdErr", "synchronizeAfterRun"),
)


class ExternalTools:
    """A set-up entry. Preserves tools that the user added to the group, and their options for Afterword's tools."""

    def add(self, text: str, program: str) -> str:
        group = _parse_group(text)
        before = ElementTree.tostring(group)
        for name, (description, parameters) in TOOLS.items():
            tool = _ensure_child(group, "tool", name, description=description, **dict.fromkeys(_FLAGS, "true"))
            if (run := tool.find("exec")) is None:
                run = SubElement(tool, "exec")
                for title, pattern in _FILTERS.items():
                    _set_options(SubElement(tool, "filter"), NAME=title, DESCRIPTION="", REGEXP=pattern)
            _set_options(
                run, COMMAND=program, PARAMETERS=f"jetbrains {parameters}", WORKING_DIRECTORY="$ProjectFileDir$"
            )
        return text if ElementTree.tostring(group) == before else _serialize_group(group, text)

    def remove(self, text: str) -> str:
        group = _parse_group(text)
        group[:] = [child for child in group if child.get("name") not in TOOLS]
        return _serialize_group(group, text) if len(group) else ""

    def restore(self, text: str, original: str) -> str:
        return self.add(text, self.get_program(original) or "")

    def get_program(self, text: str) -> str | None:
        own_tools = [tool for tool in _parse_group(text).iter("tool") if tool.get("name") in TOOLS]
        commands = [option for tool in own_tools for option in tool.findall("exec/option[@name='COMMAND']")]
        return _get_option_value(commands[0]) if commands else None


def _parse_group(text: str) -> Element:
    if not text.strip():
        return Element("toolSet", name="Afterword")
    try:
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        group = ElementTree.fromstring(text, parser)
    except ElementTree.ParseError as error:
        raise UserError(f"it is not valid XML: {error}.") from None
    if group.tag != "toolSet":
        raise UserError("it is not a group of External Tools.")
    return group


def _serialize_group(group: Element, old_text: str) -> str:
    """ElementTree drops the declaration and the comments around the root, so those are taken from the old text."""
    ElementTree.indent(group)
    before, after = _OUTSIDE_ROOT.findall(old_text)[0]
    return f"{before}{ElementTree.tostring(group, encoding='unicode')}{after.rstrip()}\n"


def _ensure_child(parent: Element, tag: str, name: str, **defaults: str) -> Element:
    found = parent.find(f"{tag}[@name='{name}']")
    return SubElement(parent, tag, {"name": name, **defaults}) if found is None else found


def _set_options(parent: Element, **values: str) -> None:
    for name, value in values.items():
        if _get_option_value(option := _ensure_child(parent, "option", name, value=value)) != value:
            option.set("value", value)


def _get_option_value(option: Element) -> str:
    """Expands $USER_HOME$, which the IDE substitutes for the home directory when it saves the file."""
    value = option.get("value", "")
    return str(Path(value.replace("$USER_HOME$", str(Path.home())))) if value.startswith("$USER_HOME$") else value
