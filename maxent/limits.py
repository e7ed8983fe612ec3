"""Sizes past which maxent refuses a job. docs/limits.md gives the same figures to users."""

DOCUMENT_BYTES = 64 * 2**20
LABELS = 10_000
YAML_BYTES = 2**20
YAML_DEPTH = 32
YAML_NODES = 100_000
UNPACKED_BYTES = 16 * 2**30
DENSE_WEIGHTS = 12_000
ALL_PAIRS = 200_000_000
