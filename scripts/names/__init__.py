"""Read the names of a library from its wheels, running none of it."""
