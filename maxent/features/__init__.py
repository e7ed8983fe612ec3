"""From documents to a sparse matrix."""
