"""Text utilities: tokenization, redaction, Markdown escaping and the block's delimiters."""
