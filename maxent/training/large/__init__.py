"""Corpora in shards: on this machine's disk, or on the workers of a Dask cluster."""
