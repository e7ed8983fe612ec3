"""An experiment's config: its keys, loading it, the variants that it stands for, and writing it out in full."""
