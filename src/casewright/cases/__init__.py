"""Pure functions on cases: edits, splits, variations and duplicates. They never write or print."""
