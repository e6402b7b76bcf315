"""Playing jobs on the workers of a Dask cluster.

`pool` is the `Pool` that the engine sees, `connection` talks to Dask, and `station` runs on each
Dask worker, where it supervises ordinary worker processes. Only `connection` imports Dask.
"""
