"""All that an agent imports. Only the standard library is loaded at import."""
