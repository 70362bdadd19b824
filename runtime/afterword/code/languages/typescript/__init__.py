"""TypeScript, as an extension of JavaScript."""

from dataclasses import replace

from afterword.code.languages import javascript
from afterword.code.languages.language import get_query_path

LANGUAGE = replace(
    javascript.LANGUAGE,
    grammar="typescript.typescript",
    queries=(javascript.ECMASCRIPT_QUERY, get_query_path(__file__)),
    declaration_suffixes=(".d.ts",),
    compound_extension=".d.ts",
    checks_arguments=True,
    allows_missing_arguments=True,  # An argument of type `void` may be omitted.
)
