"""Settings: their schema, their validation, and the YAML in which they are written."""
