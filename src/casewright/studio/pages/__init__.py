"""One module for each area of the studio. Its templates start with its name."""
