"""The only place where text meets numerics."""
