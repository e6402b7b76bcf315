"""Suite files as pytest tests. `hooks` is the entry point."""
