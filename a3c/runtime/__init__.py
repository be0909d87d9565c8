"""Processes, and how gradients reach the shared model."""
