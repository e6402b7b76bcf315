"""Finding a shorter case that fails in the same way as a long one."""
