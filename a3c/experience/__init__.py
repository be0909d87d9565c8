"""Environments, and the one loop that steps them."""
