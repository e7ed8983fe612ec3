"""The built-in feature functions. A file here that registers one is found without being listed."""
