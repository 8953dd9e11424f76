"""The columns of several models in one table: for their fit, and for a cascade's new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.certificate import Settings
from surefloor.columns.fitting import Fitting
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.numbers import bad_rows
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Bools
from surefloor.data.batches import gather, take
from surefloor.errors import InputError
from surefloor.scores.models.models import ModelRows, naming
from surefloor.tables import Batch


def read_models(
    source: TableSource,
    models: Mapping[str, Naming],
    settings: Settings,
    *,
    per_class: bool | None,
    chained: bool,
) -> list[ModelRows]:
    """Each model's labelled rows. If `chained`, a later model need not have run on every row."""
    read: list[ModelRows] = []
    present = []
    expected = []  # notes on rows with no score, which a log is meant to have
    for name, columns in models.items():
        with naming(name):
            with_gaps = replace(columns, drop_unscored=chained and bool(read))
            fitting = Fitting.of(source, "score", with_gaps, False)
            checked = fitting.checked(settings)
            intake = fitting.intake(checked, per_class, None)
            expected += replace(fitting.seen, unlabeled=0).notes()
            layout = fitting.layout
            roles = tuple(layout.columns.items())
            read.append(ModelRows(name, intake.claim, gather(intake.rows), checked, roles))
            present.append(gather(source.batches(layout.used).map(partial(_Present.of, layout))))
    source.notes[:] = dict.fromkeys(note for note in source.notes if note not in expected)

    # A row that --drop-unlabeled takes from one model must go from all.
    kept = np.all([rows.labelled | ~rows.scored for rows in present], axis=0)
    shared = max((model.settings for model in read), key=lambda found: len(found.clauses))
    aligned: list[ModelRows] = []
    for model, rows in zip(read, present, strict=True):
        its_rows = take(model.rows, kept[rows.scored & rows.labelled])
        if not len(its_rows.score):
            raise InputError(
                f"--drop-unlabeled leaves no row that {model.name!r} scored, since each lacks "
                "another model's label. Every model needs one wherever it ran, even on the rows "
                "that it passed on: they show where its cut-off lies"
            )
        first = aligned[0].rows if aligned else its_rows
        aligned.append(
            replace(model, rows=its_rows, settings=shared).among_all(rows.scored[kept], first)
        )
    return aligned


@dataclass(frozen=True)
class _Present:
    """Which rows of the table one model has a score for, and a label."""

    scored: Bools
    labelled: Bools

    @classmethod
    def of(cls, layout: Layout, batch: Batch) -> "_Present":
        scored = ~bad_rows(layout.query(batch).new.values)
        if "prediction" in layout.columns:
            scored &= ~layout.is_blank(batch, "prediction")
        return cls(scored, ~layout.lacks_label(batch))
