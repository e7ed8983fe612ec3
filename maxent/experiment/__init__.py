"""One config file, from a corpus to a run folder."""
