"""Settle what a project's files show against the stacks that fit, and name its packages."""
