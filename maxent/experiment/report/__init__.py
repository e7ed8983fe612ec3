"""report.html, which is one file with no script that loads nothing, and the table of variants."""
