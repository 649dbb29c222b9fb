"""What a user's project says about the environment that it needs."""
