"""Measurements beside peers. Run them on a quiet machine: `python -m benchmarks.NAME`."""
