"""The `grounded` check, and the finding of ids, amounts and dates in text."""
