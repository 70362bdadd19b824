"""JSON lines between an agent's hooks and a running Afterword process, on a loopback port with a token."""
