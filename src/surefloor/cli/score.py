"""`surefloor score`."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import polars as pl

from surefloor.binding.layout import Layout
from surefloor.binding.matching import match
from surefloor.certificate import Certificate
from surefloor.certificate.decisions import Reason, Targets
from surefloor.checking.outcomes import Outcomes, curves_of
from surefloor.cli.console import complain
from surefloor.cli.flags import (
    Cluster,
    Columns,
    ModelId,
    Output,
    Reading,
    Tables,
    TargetOverride,
    parse_target,
)
from surefloor.cli.sources import Source, open_certificate, open_source
from surefloor.data.batches import in_memory, made_ahead, merge
from surefloor.errors import InputError, counted, listing
from surefloor.support.files import new_folder, protect_inputs, replacing
from surefloor.tables import Batch, Part, with_added, write_table

_ADDED = ("floor", "decision", "reason")


def score(
    certificate: str,
    /,
    *tables: Tables,
    out: Output,
    target: TargetOverride = None,
    model_id: ModelId = None,
    prefix: str = "",
    replace_columns: bool = False,
    allow_out_of_range: bool = False,
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
) -> None:
    """Add a floor and a decision (accept or review) to every row of a table.

    Example: surefloor score model.sfc new.csv -o decided.csv

    Parameters
    ----------
    certificate
        The file that `fit` wrote. It remembers its columns; column flags override them.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    out
        The table to write, in the format of its extension, or - for standard output.
        With Dask, a new folder of Parquet parts.
    prefix
        Put this before the names of the added columns.
    replace_columns
        Replace any floor, decision and reason columns of the input.
    allow_out_of_range
        Trust scores far outside those of the fit, which otherwise go to review.
    """
    fitted = open_certificate(certificate, model_id)
    targets = fitted._targets(parse_target(target))
    targets.require_some()
    if out != "-":
        protect_inputs(out, [certificate, *tables])
    with open_source(tables, reading, cluster) as source:
        layout = match(fitted, source.table, columns, labelled=False)
        predicts = fitted._predicts() and "prediction" not in layout.columns
        added = [prefix + name for name in (*_ADDED, *["prediction"] * predicts)]
        clashes = [name for name in added if name in source.table.columns]
        if clashes and not replace_columns:
            raise InputError(
                f"{source.table.name} already has the column {listing(clashes)}; pass --prefix "
                "TEXT to keep both, or --replace-columns"
            )
        scorer = _Scorer(fitted, layout, targets, not allow_out_of_range, prefix, tuple(clashes))
        tally = (_on_cluster if source.on_cluster else _here)(scorer, source, out)
    _report(fitted, tally)


@dataclass(frozen=True)
class _Tally:
    outcomes: Outcomes
    first_bad: str | None

    def merge(self, other: "_Tally") -> "_Tally":
        return _Tally(self.outcomes.merge(other.outcomes), self.first_bad or other.first_bad)


@dataclass(frozen=True)
class _Scorer:
    certificate: Certificate
    layout: Layout
    targets: Targets
    check_range: bool
    prefix: str
    replaced: tuple[str, ...]

    def __call__(self, batch: Batch) -> tuple[Batch, pl.DataFrame, _Tally]:
        assessment = self.certificate._assess(self.layout.query(batch))
        reasons = assessment.decide(self.targets, self.check_range)
        added = assessment.table(reasons, predictions="prediction" not in self.layout.columns)
        outcomes = Outcomes.unlabelled(curves_of(self.certificate), reasons, assessment.score)
        first_bad = None
        if outcomes.reasons[Reason.BAD_VALUE]:
            first_bad = batch.where(int((reasons == Reason.BAD_VALUE).argmax()))
        added = added.rename({name: self.prefix + name for name in added.columns})
        return batch.without(self.replaced), added, _Tally(outcomes, first_bad)


def _here(scorer: _Scorer, source: Source, out: str) -> _Tally:
    scored = made_ahead(map(scorer, source.table.batches()))
    with write_table(out, source.table) as writer, closing(scored):

        def tallies() -> Iterator[_Tally]:
            for batch, added, tally in scored:
                writer.write(batch, added)
                yield tally

        return reduce(merge, tallies())


def _on_cluster(scorer: _Scorer, source: Source, out: str) -> _Tally:
    from surefloor.distributed.partitions import of_streams

    table = source.table
    types = {
        column: table.dtype(column) for column in table.columns if column not in scorer.replaced
    }
    with new_folder(out) as folder:
        parts = of_streams([in_memory(numbered) for numbered in enumerate(table.parts())])
        return parts.fold(partial(_write_part, scorer, types, folder))


def _write_part(
    scorer: _Scorer, types: dict[str, pl.DataType], folder: Path, numbered: tuple[int, Part]
) -> _Tally:
    # Names depend on the rows alone, so a task that is run again overwrites its own files.
    tallies = []
    for place, (batch, added, tally) in enumerate(map(scorer, numbered[1].batches())):
        frame = with_added(batch, added)
        frame = pl.DataFrame(
            [column.cast(types.get(column.name, column.dtype)) for column in frame]
        )
        # Through a buffer, so that a full disk is an OSError, which `replacing` explains.
        frame.write_parquet(buffer := io.BytesIO())
        with replacing(folder / f"part-{numbered[0]:06}-{place:06}.parquet") as draft:
            draft.write_bytes(buffer.getbuffer())
        tallies.append(tally)
    return reduce(merge, tallies)


def _report(certificate: Certificate, tally: _Tally) -> None:
    outcomes, curves = tally.outcomes, curves_of(certificate)
    if bad := int(outcomes.reasons[Reason.BAD_VALUE]):
        complain(
            f"{counted(bad, 'row')} with a missing, non-finite or impossible value got floor 0; "
            f"the first is {tally.first_bad}",
            "warning",
        )
    if curves and curves.groups.by and 0 < outcomes.rows == outcomes.reasons[Reason.UNSEEN_GROUP]:
        complain(
            f"no row is in a group of the fit ({listing(curves.groups.by)}); check --by and how "
            f"the groups are spelled",
            "warning",
        )
    if curves and (shift := curves.profile.shift_warning(outcomes.score_counts)):
        complain(shift, "warning")
    review = "".join(f", {count:,} {why}" for why, count in outcomes.review_reasons().items())
    complain(
        f"{counted(outcomes.rows, 'row')}: {outcomes.accepted:,} accepted "
        f"({outcomes.accepted_share:.1%}){review}",
        "scored",
    )
    complain(str(certificate.guarantee), "guarantee")
