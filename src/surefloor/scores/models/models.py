"""Certifying each of several models alone. Proof: docs/proofs/models.md."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from surefloor.certificate import Clause, Fit, Policy, Query, Reason, Settings, Topic
from surefloor.data.arrays import Bools
from surefloor.data.batches import in_memory
from surefloor.errors import AssumptionRefuted, InputError, counted
from surefloor.scores.fitted import CurveFit
from surefloor.scores.fitting import fit_curves
from surefloor.scores.groups.claim import Claim
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.rows import ScoredRows


@dataclass(frozen=True)
class ModelRows:
    """One model's labelled rows. Every model has the same rows, in the same order."""

    name: str
    claim: Claim
    rows: ScoredRows
    settings: Settings  # whose delta is that of all the models together
    columns: tuple[tuple[str, tuple[str, ...]], ...]

    def certified(self, rows: ScoredRows, share: float, *clauses: Clause) -> CurveFit:
        """Floors from these rows, with a share of delta. Raises `AssumptionRefuted`."""
        delta = self.settings.delta
        settings = replace(self.settings.knowing(*clauses), delta=delta * share, model_id=self.name)
        with naming(self.name):
            fit = fit_curves(Intake(self.claim, in_memory(rows)), settings, quiet=True)
        # The fit that is picked afterwards holds at the whole delta, and not at its share.
        guarantee = replace(fit.header.guarantee, delta=delta)
        return fit.with_header(guarantee=guarantee, columns=self.columns)

    def decided(self, fit: Fit) -> tuple[Bools, Bools]:
        """Which of all the labelled rows the fit accepts, and which it passes on."""
        rows = self.rows
        query = Query(rows.score if rows.scores is None else rows.scores, rows.predictions, rows.by)
        decided = Policy.of(fit).decide(query)
        return decided.accepted, decided.reasons == Reason.LOW_FLOOR


@dataclass(frozen=True)
class Outcome:
    """What became of one model. The shares are of all the labelled rows."""

    name: str
    fit: Fit | None
    reached: float
    accepted: float = 0.0
    refuted: str | None = None


def each_alone(models: Sequence[ModelRows]) -> list[Outcome]:
    """All hold at once, so any may be chosen afterwards."""
    assumed = Clause(
        Topic.COMPARISON,
        f"the labelled rows were used for only one comparison of {counted(len(models), 'model')}, "
        "which the confidence level covers as a whole",
    )
    outcomes = []
    for model in models:
        try:
            fit = model.certified(model.rows, 1 / len(models), assumed)
            outcomes.append(Outcome(model.name, fit, 1.0, float(model.decided(fit)[0].mean())))
        except AssumptionRefuted as error:
            outcomes.append(Outcome(model.name, None, 0.0, refuted=str(error)))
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
