"""TypeScript with JSX, which has its own grammar."""

from dataclasses import replace

from afterword.code.languages import javascript, typescript

LANGUAGE = replace(
    typescript.LANGUAGE, grammar="typescript.tsx", queries=(*typescript.LANGUAGE.queries, javascript.JSX_QUERY)
)
