"""The interface to an ACP agent (`base`), its process, and one package for each agent that needs special handling."""
