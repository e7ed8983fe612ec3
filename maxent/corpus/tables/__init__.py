"""Arrow tables as readers make them: their cells, their nested values, and which columns are text and label."""
