"""Afterword's protocol adapters. Each translates a request into a runtime call, and the result into a response."""
