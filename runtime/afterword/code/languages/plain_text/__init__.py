"""Templates and message catalogs. They have no definitions: their words are searchable."""

from afterword.code.languages.language import Language

LANGUAGE = Language(max_length=256 << 10)
