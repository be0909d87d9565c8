"""Returns, losses and statistics, as pure functions."""
