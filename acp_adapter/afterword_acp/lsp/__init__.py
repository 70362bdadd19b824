"""The language server: receives an editor's file events, and shows decisions as hovers and code lenses."""
