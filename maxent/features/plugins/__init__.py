"""Users' own feature functions, candidates and tokenisers."""
