"""Feature stores and training rows on the workers of a Dask cluster."""
