"""Learning from keywords and from rows that have no label."""
