"""What Python code says, read from its text. None of it is run."""
