"""One file for each solver. A file here that registers one is found without being listed."""
