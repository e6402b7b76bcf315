"""Private copies of a case's data: finding and hashing it, copying it, and seeing what changed."""
