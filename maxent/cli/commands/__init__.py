"""A file for each command, with a function `command` whose docstring is its help."""
