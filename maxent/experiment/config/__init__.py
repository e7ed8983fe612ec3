"""An experiment's config: its keys, loading it, and the variants that it stands for."""
