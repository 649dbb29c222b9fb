"""From what is asked for to locks: choose, solve, and adjust until the packages fit."""
