"""`surefloor score`."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.certificate import Fit, Policy
from surefloor.certificate.decisions import Totals
from surefloor.cli import flags
from surefloor.cli.console import FAILED, notify
from surefloor.cli.sources import open_certificate, open_source
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.matching import match, match_stages
from surefloor.columns.source import TableSource
from surefloor.columns.stages import PassedOn, StageLayouts
from surefloor.data.batches import in_memory, made_ahead, merge
from surefloor.data.files import new_folder, protect_inputs, replacing, require_writable
from surefloor.errors import InputError, counted, listing
from surefloor.scores.models.fitted import CascadeFit
from surefloor.scores.shift import Reach, Rise, ShiftChecks
from surefloor.scores.whole import SecondPass, Weakest
from surefloor.tables import Batch, Part, with_added, write_table

_ADDED = ("prediction", "floor", "decision", "reason")


def score(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: flags.Output,
    target: flags.TargetOverride = None,
    model_id: flags.ModelId = None,
    prefix: str = "",
    replace_columns: bool = False,
    row_per_unit: bool = False,
    no_escape_formulas: bool = False,
    allow_out_of_range: bool = False,
    allow_shift: bool = False,
    columns: flags.Columns = flags.Columns(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> int:
    """Add a floor and a decision (accept or review) to every row of a table.

    Example: surefloor score model.sfc new.csv -o decided.csv

    Parameters
    ----------
    certificate
        The file that `fit` wrote. It remembers its columns; column flags override them.
        For a cascade they name the model too, as in --score small=a,large=b.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    out
        The table to write, in the format of its extension, or - for standard output.
        With Dask, a new folder of Parquet parts.
    prefix
        Put this before the names of the added columns.
    replace_columns
        Replace any floor, decision and reason columns of the input.
    row_per_unit
        After a fit with --whole, write one row for each unit: its name and, with --rows, the
        other columns of the row that held its items.
    no_escape_formulas
        In CSV and TSV, put no apostrophe before the cells that a spreadsheet would run. Use it
        when a program reads the output.
    allow_out_of_range
        Trust scores far outside those of the fit, which otherwise go to review.
    allow_shift
        Go on although far more rows are accepted than at the fit. Without it, exit with status 3
        and write nothing, since the scores may be another model's.
    """
    if out != "-" and not cluster:
        require_writable(out)
    fitted = open_certificate(certificate, model_id)
    if row_per_unit and not fitted.header.whole:
        raise InputError(
            "--row-per-unit needs a certificate that was fitted with --whole. This one decides "
            "single rows, and a unit is not proven right because each of its rows is accepted"
        )
    if row_per_unit and cluster:
        raise InputError(
            "--row-per-unit does not work with Dask, where any part may hold a unit's rows; leave "
            "it out, and keep any one row of each unit: all have the same decision"
        )
    policy = Policy.to_accept(fitted, flags.parse_target(target), not allow_out_of_range)
    if out != "-":
        protect_inputs(out, [certificate, *tables])
    with open_source(tables, reading, cluster) as source:
        passed_on = PassedOn.of(fitted, source, prefix)
        layout, added = _matched(fitted, source, columns.naming())
        if row_per_unit:  # a unit has no one prediction
            added = [name for name in added if name != "prediction"]
        clashes = [prefix + name for name in added if prefix + name in source.table.columns]
        if clashes and not (replace_columns or passed_on):
            raise InputError(
                f"{source.table.name} already has the column {listing(clashes)}; pass --prefix "
                "TEXT to keep both, or --replace-columns"
            )
        if fitted.header.whole:  # any batch may hold a unit's weakest row
            first_pass = source.batches(layout.used).map(layout.query)
            policy = first_pass.fold(partial(Weakest.of, policy)).policy(policy)
        scorer = _Scorer(
            policy=policy,
            layout=layout,
            prefix=prefix,
            replaced=tuple(clashes),
            adds_prediction="prediction" in added,
            passed_on=passed_on,
            shift=ShiftChecks((), ()) if allow_shift else ShiftChecks.of(policy),
        )
        try:
            if source.on_cluster:
                totals = _on_cluster(scorer, source, out)
            else:
                totals = _here(scorer, source, out, not no_escape_formulas, row_per_unit)
        except _ShiftError as error:
            notify(str(error), kind="stopped")
            return FAILED

    notify(*totals.notices(fitted, typical=not allow_shift), kind="warning")
    review = "".join(f", {count:,} {why}" for why, count in totals.review_reasons().items())
    accepted = f"{totals.accepted:,} accepted ({totals.accepted_share:.1%})"
    noun = "unit" if fitted.header.whole else "row"
    notify(f"{counted(totals.rows, noun)}: {accepted}{review}", kind="scored")
    return 0


def _matched(
    fit: Fit, source: TableSource, naming: Naming
) -> tuple[Layout | StageLayouts, list[str]]:
    """The certificate's columns in the table, and the names of those to add."""
    if isinstance(fit, CascadeFit):
        stages = match_stages(fit, source, naming)
        return stages, [*(_ADDED if stages.predicts else _ADDED[1:]), "model"]
    layout = match(fit, source, naming)
    predicts = layout.takes_top or (fit.predicts and "prediction" not in layout.columns)
    return layout, list(_ADDED if predicts else _ADDED[1:])


class _ShiftError(Exception):
    """Raised while the output is still a draft, so that none is left."""

    def __init__(self, rise: Rise) -> None:
        label = "" if rise.label is None else f" for {rise.label!r}"
        rows = f"the rows that get to {rise.model!r}" if rise.model else "these rows"
        super().__init__(
            f"{rise.share:.0%} of {rows} reach the cut-off{label}, against {rise.expected:.0%} "
            "at the fit, so nothing was written. The floors hold only if a score means what it "
            "meant then. If the model, its prompt or its scale has changed, or the score is a "
            "rank within its batch, fit again on scores like these. If these rows are just "
            "easier, pass --allow-shift"
        )


@dataclass(frozen=True)
class _Counts:
    totals: Totals
    reach: tuple[Reach, ...]

    def merge(self, other: "_Counts") -> "_Counts":
        reach = tuple(map(Reach.merge, self.reach, other.reach))
        return _Counts(self.totals.merge(other.totals), reach)


_Scored = tuple[Batch, pl.DataFrame, _Counts]


@dataclass(frozen=True)
class _Scorer:
    policy: Policy
    layout: Layout | StageLayouts
    prefix: str
    replaced: tuple[str, ...]
    adds_prediction: bool
    passed_on: PassedOn | None
    shift: ShiftChecks

    def __call__(self, batch: Batch) -> _Scored:
        """The rows to write, the columns to add to them, and what was decided."""
        if self.passed_on:
            batch = self.passed_on(batch)
        decided = self.policy.decide(self.layout.query(batch))
        added = decided.table(predictions=self.adds_prediction)
        added = added.rename({name: self.prefix + name for name in added.columns})
        totals = Totals.of(self.policy.fit, decided, batch.where)
        counts = _Counts(totals, self.shift.count(decided))
        return batch.without(self.replaced), added, counts

    def checked(self, counts: _Counts) -> Totals:
        """The totals of the whole table, unless they show a shift."""
        if isinstance(self.policy, SecondPass):  # the fit counted units, and not their rows
            units = self.policy.units()
            totals = replace(Totals.of(self.policy.fit, units), first_bad=counts.totals.first_bad)
            counts = _Counts(totals, self.shift.count(units))
        rise = self.shift.rise(counts.reach)
        if rise:
            raise _ShiftError(rise)
        return counts.totals


def _here(
    scorer: _Scorer, source: TableSource, out: str, escape_formulas: bool, row_per_unit: bool
) -> Totals:
    if out == "-" and scorer.shift.checks:
        # What has gone down a pipe cannot be taken back, so count first.
        needed = [*scorer.layout.used, *([scorer.passed_on.column] if scorer.passed_on else [])]
        scorer.checked(source.batches(needed).fold(lambda batch: scorer(batch)[2]))

    scored = made_ahead(map(scorer, source.table.batches()))
    kept = _of_units(scorer, source, scored) if row_per_unit else scored
    every_row = not (scorer.passed_on or row_per_unit)
    options = {"escape_formulas": escape_formulas, "every_row": every_row}
    with write_table(out, source.table, **options) as writer, closing(scored):

        def written() -> Iterator[_Counts]:
            for batch, added, counts in kept:
                writer.write(batch, added)
                yield counts

        return scorer.checked(reduce(merge, written()))


def _of_units(scorer: _Scorer, source: TableSource, scored: Iterator[_Scored]) -> Iterator[_Scored]:
    """The first row of each unit, without the columns that describe only that row."""
    policy = scorer.policy
    layout = scorer.layout
    assert isinstance(policy, SecondPass) and isinstance(layout, Layout)
    of_rows = set(source.table.item_fields or source.table.columns)
    of_rows -= {*layout.columns["unit"], *layout.columns.get("by", ())}

    unwritten = np.ones(len(policy.units().reasons), bool)
    for batch, added, counts in scored:
        places = policy.places(layout.query(batch))
        first = np.zeros(len(batch), bool)
        first[np.unique(places, return_index=True)[1]] = True
        first &= unwritten[places]
        unwritten[places] = False
        yield batch.keep(first).without(of_rows), added.filter(first), counts


def _on_cluster(scorer: _Scorer, source: TableSource, out: str) -> Totals:
    from surefloor.distributed.partitions import of_streams

    table = source.table
    types = {
        column: table.dtype(column) for column in table.columns if column not in scorer.replaced
    }
    with new_folder(out) as folder:
        parts = of_streams([in_memory(numbered) for numbered in enumerate(table.parts())])
        return scorer.checked(parts.fold(partial(_write_part, scorer, types, folder)))


def _write_part(
    scorer: _Scorer, types: dict[str, pl.DataType], folder: Path, numbered: tuple[int, Part]
) -> _Counts:
    # Names depend on the rows alone, so a task that is run again overwrites its own files.
    number, part = numbered
    written = []
    for place, (batch, added, counts) in enumerate(map(scorer, part.batches())):
        frame = with_added(batch, added)
        frame = pl.DataFrame(
            [column.cast(types.get(column.name, column.dtype)) for column in frame]
        )
        # Through a buffer, so that a full disk is an OSError, which `replacing` explains.
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
        with replacing(folder / f"part-{number:06}-{place:06}.parquet") as draft:
            draft.write_bytes(buffer.getbuffer())
        written.append(counts)
    return reduce(merge, written)
