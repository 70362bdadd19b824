"""opencode: our plugin, and the events that it sends."""
