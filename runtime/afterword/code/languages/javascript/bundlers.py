"""Reads the aliases of a bundler's or framework's configuration script as text. The script is never run.

A path is the concatenation of the string literals in its expression, which covers `path.resolve(__dirname, "src")`,
`fileURLToPath(new URL("./src", import.meta.url))` and a project's own helper functions.
"""

import re
from collections.abc import Iterator
from posixpath import join

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`"""
_TOKEN = re.compile(rf"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)|({_STRING}|/\^(?:[^/\\\n]|\\.)++/|[\w$]++|\S)")
_ALIAS_OPTIONS = ("alias", "aliases", "resolveAlias", "moduleNameMapper", "extraNodeModules")
_ROOT_OPTIONS = ("modules", "modulePaths", "moduleDirectories", "root")  # Lists of directories to search.
_MAX_EXPRESSION_TOKENS = 5000
_MAX_ALIAS_OPTIONS = 50
_MAX_VARIABLE_DEPTH = 3


def iter_script_aliases(file_name: str, text: str) -> Iterator[tuple[str, str]]:
    """Each (pattern, target), with the target relative to the script. Either may contain one `*`."""
    script = _Script(text)
    yield from (("*", join(root, "*")) for root in script.iter_roots())
    for name, target in [*script.iter_aliases(), *_list_default_aliases(file_name.partition(".")[0], script)]:
        if name.startswith(("/^", "^")):  # A regular expression that matches a prefix, or the whole specifier.
            name = re.sub(r"\(\.[*+]\)\$?", "*", name.removesuffix("/" * name.startswith("/")).lstrip("/^"))
            name, target = name.replace("\\", ""), target.replace("$1", "*")
            if name.endswith("/"):
                name, target = name + "*", join(target, "*")
        if "*" in name or name.endswith("$"):
            yield name.removesuffix("$"), target
        else:
            yield name, target
            yield name.removesuffix("/") + "/*", join(target, "*")


def _list_default_aliases(tool: str, script: _Script) -> list[tuple[str, str]]:
    match tool:
        case "svelte":
            return [("$lib", script.find_path("lib") or "src/lib")]
        case "nuxt":
            sources = [path] if (path := script.find_path("srcDir")) else ["app", "."]
            roots = [("~~", "."), ("@@", "."), ("#shared", "shared")]
            return [*((name, source) for name in "~@" for source in sources), *roots]
        case "vue":
            return [("@", "src")]
        case "docusaurus":
            return [("@site", ".")]
    return []


class _Script:
    def __init__(self, text: str) -> None:
        self.tokens: list[str] = [*filter(None, _TOKEN.findall(text)), "", "", "", ""]
        self.variables = {
            self.tokens[index + 1]: index + 3
            for index, token in enumerate(self.tokens)
            if token in ("const", "let", "var") and self.tokens[index + 2] == "="
        }

    def find_path(self, option: str) -> str:
        starts = (
            index + 2
            for index, token in enumerate(self.tokens)
            if (token, ":") == (option, *self.tokens[index + 1 : index + 2])
        )
        return next((self._evaluate_path(start) for start in starts), "")

    def iter_roots(self) -> Iterator[str]:
        tokens = self.tokens
        indexes = [i for i, token in enumerate(tokens) if _unquote(token) in _ROOT_OPTIONS and tokens[i + 2] == "["]
        for index in indexes[:_MAX_ALIAS_OPTIONS]:
            yield from filter(None, map(self._evaluate_path, self._iter_items(index + 2)))

    def iter_aliases(self) -> Iterator[tuple[str, str]]:
        tokens = self.tokens
        indexes = [index for index, token in enumerate(tokens) if _unquote(token) in _ALIAS_OPTIONS]
        for index in indexes[:_MAX_ALIAS_OPTIONS]:
            following = tokens[index + 1]
            if following in (":", "=", "("):
                yield from self._iter_collection(self.variables.get(tokens[index + 2], index + 2))
            elif following == "[":  # `alias["@"] = path`
                yield _unquote(tokens[index + 2]), self._evaluate_path(index + 4)
            elif following == "." and tokens[index + 3] == "=":  # `alias.name = path`
                yield tokens[index + 2], self._evaluate_path(index + 4)
            while tokens[index + 1 : index + 4] == [".", "set", "("]:  # `alias.set("@", path).set(…)`
                yield _unquote(tokens[index + 4]), self._evaluate_path(index + 6)
                index = self._find_expression_end(index + 6)

    def _iter_collection(self, start: int, depth: int = 0) -> Iterator[tuple[str, str]]:
        """An object of paths by name, or a list of `{find, replacement}` objects."""
        if depth > _MAX_VARIABLE_DEPTH:
            return
        if self.tokens[start] == "[":
            for item in self._iter_items(start):
                yield from self._iter_collection(item, depth + 1)
        elif self.tokens[start] == "{":
            values = {_unquote(self.tokens[i]): i + 2 for i in self._iter_items(start) if self.tokens[i + 1] == ":"}
            if "find" in values and "replacement" in values:
                yield _unquote(self.tokens[values["find"]]), self._evaluate_path(values["replacement"])
            elif "entries" in values and self.tokens[values["entries"]] in ("[", "{"):  # Rollup's plugin.
                yield from self._iter_collection(values["entries"], depth + 1)
            else:
                yield from ((name, path) for name, index in values.items() if (path := self._evaluate_path(index)))

    def _iter_items(self, index: int) -> Iterator[int]:
        """The first token of each item in the brackets that open at `index`."""
        while self.tokens[index + 1] and (self.tokens[index] == "," or self.tokens[index] in ("[", "{")):
            yield index + 1
            if self.tokens[index := self._find_expression_end(index + 1)] != ",":
                return

    def _find_expression_end(self, start: int) -> int:
        depth, limit = 0, min(len(self.tokens) - 4, start + _MAX_EXPRESSION_TOKENS)
        for index in range(start, limit):
            token = self.tokens[index]
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            is_next_statement = token in ("const", "let", "var", "export", "module", "return", "function", "config")
            if depth < 0 or (not depth and (token in (",", ";") or (is_next_statement and index > start))):
                return index
        return limit

    def _evaluate_path(self, start: int, depth: int = 0) -> str:
        parts = []
        for index in range(start, self._find_expression_end(start)):
            token = self.tokens[index]
            if token[0] in "\"'`":
                parts.append(re.sub(r"\$\{[^}]*\}|<rootDir>", "", _unquote(token)).lstrip("/"))
            elif token in self.variables and self.tokens[index + 1] not in ("(", ".") and depth < _MAX_VARIABLE_DEPTH:
                parts.append(self._evaluate_path(self.variables[token], depth + 1))
            elif token in ("__dirname", "dirname", "cwd"):
                parts.append(".")
        return join("", *filter(None, parts))


def _unquote(token: str) -> str:
    return token.strip("\"'`")
