"""The built-in ACP agent."""

NAME = "Afterword's built-in agent"
