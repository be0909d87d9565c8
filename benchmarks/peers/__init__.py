"""Other libraries, each run in a process of its own that prints one JSON object."""

import time

STARTED_AT = time.monotonic()  # before any of them is imported
