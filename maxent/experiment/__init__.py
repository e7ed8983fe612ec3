"""Experiments: their configs, comparisons, run folders and reports."""
