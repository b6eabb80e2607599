"""Self-contained HTML pages. Their plots need matplotlib."""
