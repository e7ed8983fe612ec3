"""The formats that can be written. A file here that registers one is found without being listed."""
