"""What people do to cases by hand: merging two edits, undoing one, and reviewing."""
