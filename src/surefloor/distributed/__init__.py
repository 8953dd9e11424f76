"""Fits and floors on Dask arrays and data frames, by the same plan, tally and merge as in memory.

Columns given together must be split into the same partitions. The work runs on the current Dask
client or scheduler. Floors are lazy; a fit computes at once, reading the rows a few times.
"""

try:
    import dask.array
    import distributed
except ImportError as error:
    raise ImportError(
        "working with Dask needs the extra surefloor[dask]; in a clone of surefloor, run: "
        'pip install ".[dask]"'
    ) from error

from surefloor.distributed.fitting import certify, certify_outputs, certify_scores
from surefloor.distributed.scoring import accept, class_floors, decide, floor

__all__ = [
    "accept",
    "certify",
    "certify_outputs",
    "certify_scores",
    "class_floors",
    "decide",
    "floor",
]
