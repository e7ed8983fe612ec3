"""Pretrained sentence models: finding their files, reading what they say of themselves, and running them."""
