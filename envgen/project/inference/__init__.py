"""What a project's code and prose show of its needs. None of it is run."""
