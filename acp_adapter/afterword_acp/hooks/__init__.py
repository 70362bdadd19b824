"""`afterword hook AGENT`: drives the session pipeline from the hooks of an agent that runs without the proxy."""
