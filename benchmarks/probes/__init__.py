"""Each idea on a task that needs it, beside a run without it.

The runs are in one process and so repeatable. The tests run them on a seed of their own.
"""

from benchmarks.probes import parts, values

PROBES = values.PROBES | parts.PROBES
