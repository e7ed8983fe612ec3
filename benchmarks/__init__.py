"""Races against the peers, and checks of accuracy. `python -m benchmarks --help` lists them."""
