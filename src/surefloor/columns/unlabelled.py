"""Whether the rows with no label are like the others. Proof: docs/proofs/misses.md."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surefloor.columns.layout import Layout
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import gather
from surefloor.errors import InputError
from surefloor.tables import Batch

_FALSE_ALARM = 1e-4
_SLIGHT = 0.05  # in share of rows. Labelling whole units at random can leave such a gap


def require_random_sample(source: TableSource, layout: Layout, otherwise: str) -> None:
    """Floors survive a choice of rows by the model's answer. A limit on misses does not."""
    from scipy.stats import ks_2samp

    rows = gather(source.batches(layout.used).map(partial(_Answers.of, layout)))
    test = ks_2samp(rows.values[rows.labelled], rows.values[~rows.labelled], method="asymp")
    gap = test.statistic[test.pvalue < _FALSE_ALARM].max(initial=0)
    if gap > _SLIGHT:
        raise InputError(
            "a limit on misses needs a random sample of the class, but the model's answers for the "
            "rows with no label are unlike those for the others (Kolmogorov-Smirnov distance "
            f"{gap:.0%}); label a random sample of all the rows, or {otherwise}"
        )


@dataclass(frozen=True)
class _Answers:
    values: Floats  # each row's first number, its highest, and a code for its prediction
    labelled: Bools

    @classmethod
    def of(cls, layout: Layout, batch: Batch) -> "_Answers":
        batch = layout.with_scores(batch)
        query = layout.query(batch)
        numbers = np.nan_to_num(query.new.values)
        predicted = np.zeros(len(batch))
        if query.predictions is not None:
            predicted = query.predictions.checksums().astype(np.float64)
        values = np.column_stack([numbers[:, :1], numbers.max(axis=1, initial=-np.inf), predicted])
        return cls(values, ~layout.lacks_label(batch))
