"""The code index: its store, its builder and workers, and the overlay of unsaved buffers."""
