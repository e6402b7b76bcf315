"""A trial's private copies of its data: making, finding, guarding and comparing them."""
