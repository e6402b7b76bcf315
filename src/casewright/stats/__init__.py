"""Statistical tests and intervals. Nothing here reads a file or runs a trial."""
