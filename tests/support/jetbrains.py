"""A fake JetBrains IDE, which expands macros, splits parameters and applies output filters by IntelliJ's rules."""

import re
import subprocess
from xml.etree import ElementTree

from support.peers import run_afterword

POSITIONS = ("SelectionStartLine", "SelectionStartColumn", "SelectionEndLine", "SelectionEndColumn")
# What the IDE puts in a filter for each macro.
FILTER_MACROS = {"$FILE_PATH$": r"(^|\W)(?P<file>(?:[A-Za-z]:|/)[0-9 a-z_A-Z\-\\./]+)", "$LINE$": "(?P<line>[0-9]+)"}


def split_parameters(line):
    """By the rules of the IDE's ParametersListUtil: quotes group and are dropped, and only a quote can be escaped."""
    argv = re.findall(r'(?:\\"|"(?:\\"|[^"])*"?|[^\s"])+', line)
    return [re.sub(r'\\(")|"', lambda match: match[1] or "", word) for word in argv]


class FakeIde:
    """Runs `afterword setup jetbrains`, and opens `repository` through a symbolic link with a space in its name."""

    def __init__(self, home_directory, repository):
        (settings := home_directory / "PyCharm2026.2").mkdir()
        run_afterword(home_directory, "setup", "jetbrains", "--folder", settings)
        (project := repository.root.with_name("my shop")).symlink_to(repository.root)
        self.group, self.project = ElementTree.parse(settings / "tools/Afterword.xml").getroot(), project

    def run(self, name, prompt="", file=None, selection=(), status=0):
        """Returns the console's text. `self.links` are the clickable locations in it."""
        macros = {"ProjectFileDir": self.project, "FilePath": self.project / file if file else "", "Prompt": prompt}
        macros |= dict(zip(POSITIONS, selection or [""] * 4, strict=True))
        tool = self.group.find(f"tool[@name='{name}']")
        assert tool.get("useConsole") == "true"
        program, parameters, directory = (
            re.sub(r"\$(\w+)\$", lambda macro: str(macros[macro[1]]), tool.find(f"exec/*[@name='{key}']").get("value"))
            for key in ("COMMAND", "PARAMETERS", "WORKING_DIRECTORY")
        )
        result = subprocess.run(
            [program, *split_parameters(parameters)], cwd=directory, input="", capture_output=True, text=True
        )
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        filters = [_compile_filter(option.get("value")) for option in tool.findall("filter/*[@name='REGEXP']")]
        matches = [pattern.search(line) for line in result.stdout.splitlines() for pattern in filters]
        self.links = list(dict.fromkeys((match["file"], int(match["line"])) for match in matches if match))
        return result.stdout + result.stderr


def _compile_filter(expression):
    assert "$FILE_PATH$" in expression, "the IDE refuses such a filter"
    expression = expression.replace("(?<", "(?P<")
    for macro, pattern in FILTER_MACROS.items():
        expression = expression.replace(macro, pattern)
    return re.compile(re.sub(r"\\Q(.*?)\\E", lambda quoted: re.escape(quoted[1]), expression))
