"""From a sparse matrix to weights. Nothing here sees a string."""
