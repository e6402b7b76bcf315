"""One module for each area of the studio, with its templates beside it."""
