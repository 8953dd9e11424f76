"""One model's labelled rows, and certifying each model alone. Proof: docs/proofs/models.md."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Clause, Fit, Policy, Query, Settings, Topic
from surefloor.data.arrays import Bools
from surefloor.data.batches import in_memory, take
from surefloor.errors import AssumptionRefuted, InputError, counted
from surefloor.scores.fitted import ScoreFit
from surefloor.scores.fitting import fit_curves
from surefloor.scores.groups.claim import Claim
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.extractor import ScoredRows


@dataclass(frozen=True)
class ModelRows:
    """One model's labelled rows. Every model has the same rows, in the same order."""

    name: str
    claim: Claim
    rows: ScoredRows  # the score is NaN where a later model of a cascade did not run
    settings: Settings  # whose delta is that of all the models together
    columns: tuple[tuple[str, tuple[str, ...]], ...]

    @property
    def ran(self) -> Bools:
        return ~np.isnan(self.rows.score)

    def among_all(self, ran: Bools, first: ScoredRows) -> "ModelRows":
        """With a gap for each row that it did not score. `first` has every row's group and unit."""
        spread = take(self.rows, np.maximum(np.cumsum(ran) - 1, 0))
        rows = replace(
            spread,
            score=np.where(ran, spread.score, np.nan),
            hit=spread.hit & ran,
            by=first.by,
            units=first.units,
        )
        return replace(self, rows=rows)

    def certified(self, share: float, *clauses: Clause) -> ScoreFit:
        """Floors from all its rows, with a share of delta. Raises `AssumptionRefuted`."""
        settings = replace(self.settings.knowing(*clauses), delta=self.settings.delta * share)
        with naming(self.name):
            fit = fit_curves(Intake(self.claim, in_memory(self.rows)), settings, quiet=True)
        return self.signed(fit)

    def signed(self, fit: ScoreFit) -> ScoreFit:
        """A fit that is picked afterwards holds at the whole delta, and not at its share."""
        guarantee = replace(fit.header.guarantee, delta=self.settings.delta)
        return fit.with_header(guarantee=guarantee, columns=self.columns, model_id=self.name)

    @property
    def query(self) -> Query:
        rows = self.rows
        return Query(rows.score if rows.scores is None else rows.scores, rows.predictions, rows.by)

    def accepted_by(self, fit: Fit) -> Bools:
        return Policy.of(fit).decide(self.query).accepted


@dataclass(frozen=True)
class Outcome:
    """What became of one model. The shares are of all the labelled rows."""

    name: str
    fit: ScoreFit | None = None
    reached: float = 0.0
    accepted: float = 0.0
    refuted: str | None = None


def each_alone(models: Sequence[ModelRows]) -> list[Outcome]:
    """All hold at once, so any may be chosen afterwards. A model with gaps gets no fit."""
    assumed = Clause(
        Topic.COMPARISON,
        f"the labelled rows were used for only one comparison of {counted(len(models), 'model')}, "
        "which the confidence level covers as a whole",
    )
    outcomes = []
    for model in models:
        if not model.ran.all():
            outcomes.append(Outcome(model.name))
            continue
        try:
            fit = model.certified(1 / len(models), assumed)
        except AssumptionRefuted as error:
            outcomes.append(Outcome(model.name, refuted=str(error)))
            continue
        accepted = float(model.accepted_by(fit).mean())
        outcomes.append(Outcome(model.name, fit, reached=1.0, accepted=accepted))
    return outcomes


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which model a bad input belongs to."""
    try:
        yield
    except InputError as error:
        # No model may skip rows that the others keep, so that remedy is not offered.
        text = str(error).removesuffix("; --drop-unscored skips such rows")
        raise InputError(f"model {name!r}: {text}") from None
