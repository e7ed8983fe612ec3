"""A trained classifier: predicting, explaining, and its file. Nothing here imports a solver."""
