"""Chat bots. Each platform has an adapter that sends and receives messages; the other modules are shared."""
