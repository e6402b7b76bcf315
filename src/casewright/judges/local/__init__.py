"""`judge: local`, which needs no key and no network."""
