"""Training: where text meets numerics. `pipeline` is the place to start reading."""
