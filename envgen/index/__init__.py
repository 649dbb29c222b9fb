"""Package indexes, read directly for what uv does not tell."""
