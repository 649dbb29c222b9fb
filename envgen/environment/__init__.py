"""Installed environments: whose each is, what it holds, and changing it safely."""
