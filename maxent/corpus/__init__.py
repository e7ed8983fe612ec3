"""From files and tables to corpora, and from tables back to files."""
