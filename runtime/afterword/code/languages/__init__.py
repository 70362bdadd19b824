"""The registry of languages. Each is a subpackage that defines `LANGUAGE`, and is imported on first use."""

import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from afterword.workspace.files import is_dotenv_file

if TYPE_CHECKING:
    from afterword.code.languages.language import Language


def _invert_mapping(words_by_language: dict[str, str]) -> dict[str, str]:
    return {word: name for name, words in words_by_language.items() for word in words.split()}


_CODE_EXTENSIONS = {
    "astro": "astro",
    "c": "c",
    # A `.h` file may be C or C++, and the C++ grammar parses nearly all of C.
    "cpp": "h cc cpp cxx c++ hh hpp hxx h++ inl ipp tpp tcc txx ixx cppm cu cuh hip ino metal",
    "csharp": "cs csx cake",
    "dart": "dart",
    "erb": "erb rhtml",
    "go": "go",
    "java": "java",
    "javascript": "js jsx mjs cjs es6 jsm gs",
    "kotlin": "kt kts",
    "lua": "lua",
    "notebook": "ipynb",
    "php": "php phtml php5 ctp",
    "python": "py pyi pyw wsgi bzl",
    "razor": "razor cshtml",
    "ruby": "rb rake gemspec ru jbuilder builder rbi podspec thor rabl",
    "rust": "rs",
    "scala": "scala sc sbt",
    "shell": "sh bash zsh ksh bats",
    "sql": "sql psql pgsql ddl",
    "svelte": "svelte",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts mts cts",
    "vue": "vue",
}
_DOCUMENT_EXTENSIONS = {"asciidoc": "adoc asciidoc", "markdown": "md markdown mdx", "restructuredtext": "rst"}
_DATA_EXTENSIONS = {
    "json_keys": "json jsonc arb",
    "plain_text": """html htm jinja jinja2 j2 njk twig hbs handlebars mustache liquid ejs pug haml slim jsp ftl gohtml
        tmpl heex xaml resx xlf xliff pot""",
    "properties": "properties strings",
    "toml_keys": "toml",
    "yaml_keys": "yaml yml",
}
LANGUAGE_BY_EXTENSION = _invert_mapping(_CODE_EXTENSIONS | _DOCUMENT_EXTENSIONS | _DATA_EXTENSIONS)
_LANGUAGE_BY_FILE_NAME = _invert_mapping(
    {
        "plain_text": "strings.xml",
        "python": "SConstruct SConscript",
        "ruby": "Rakefile Gemfile Guardfile Capfile Podfile Fastfile Vagrantfile Dangerfile Brewfile Thorfile",
    }
)
_LANGUAGE_BY_INTERPRETER = _invert_mapping(
    {
        "javascript": "node nodejs zx",
        "lua": "lua luajit",
        "php": "php",
        "python": "python pypy uv",
        "ruby": "ruby jruby",
        "scala": "scala",
        "shell": "sh bash zsh ksh dash ash",
        "swift": "swift",
        "typescript": "deno bun tsx ts-node",
    }
)
_SCRIPT_SUFFIXES = (".cgi", ".fcgi", ".command")  # They name no language.
# Lock files, test data and generated reports.
_EXCLUDED_DATA = re.compile(
    r"(?i)(?:[.-]lock|shrinkwrap|\.min|\.snap)\.\w+$|(?:^|/)(?:\w*fixtures?_*|test-?_?data|tests?|_*snapshots?_*|"
    r"cassettes|coverage|htmlcov|node_modules|dist)/|(?:^|/)(?:_?site|_build|(?:api|java)?docs?)/.*\.html$"
)


def detect_language(path: str) -> str | None:
    """The language that the name of `path` implies, or None. Imports no language package."""
    file_name = path.rpartition("/")[2]
    _, dot, extension = file_name.rpartition(".")
    name = (LANGUAGE_BY_EXTENSION.get(extension.lower()) if dot else None) or _LANGUAGE_BY_FILE_NAME.get(file_name)
    is_excluded = name and (is_dotenv_file(path) or (name in _DATA_EXTENSIONS and _EXCLUDED_DATA.search(path)))
    return None if is_excluded else name


def may_be_script(path: str) -> bool:
    """Whether only a shebang can tell the language of `path`."""
    file_name = path.rpartition("/")[2]
    return ("." not in file_name or file_name.endswith(_SCRIPT_SUFFIXES)) and file_name not in _LANGUAGE_BY_FILE_NAME


def is_indexable(path: str) -> bool:
    return bool(detect_language(path)) or may_be_script(path)


def is_text_file(path: str) -> bool:
    """Whether `path` is an indexed document, configuration file or template, as opposed to source code."""
    return (name := detect_language(path)) in _DATA_EXTENSIONS or name in _DOCUMENT_EXTENSIONS


def get_language(path: str, text: str = "") -> Language | None:
    """`text` is the start of the file. It is needed only if `may_be_script(path)`."""
    name = _detect_interpreter(text) if may_be_script(path) else detect_language(path)
    return _load_language(name) if name else None


def get_family(path: str) -> str:
    """The `Language.family` that the name of `path` implies. Empty unless the file is source code."""
    return language.family if (language := get_language(path)) else ""


def _detect_interpreter(text: str) -> str | None:
    words = text[2:256].partition("\n")[0].split() if text.startswith("#!") else []
    commands = (word.rpartition("/")[2].rstrip("0123456789.") for word in words)
    return next(filter(None, map(_LANGUAGE_BY_INTERPRETER.get, commands)), None)


@cache
def _load_language(name: str) -> Language:
    return cast("Language", import_module(f"{__name__}.{name}").LANGUAGE)
