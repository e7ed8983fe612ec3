"""Plumbing that knows nothing of text or models: files, memory, threads, progress and registries."""
