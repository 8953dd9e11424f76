"""What the floors on a score are about: a right prediction, or either label of a risk score."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Guarantee,
    Header,
    Input,
    Query,
    Settings,
    Targets,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.sampling import KeepRates, Sampling
from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.labels import Label, Labels
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.view import StepView

Levels = list[float | None]  # each group's target


class Ranked(NamedTuple):
    """New rows, each as one number on the scale of the curves."""

    score: Floats
    predictions: Labels | None
    out_of_range: Bools | None = None  # None: judged by the scores of the fit
    reasons: Reasons | None = None  # why a score is not finite
    signals: Floats | None = None  # what a learned ranking made the score from


class Axis(NamedTuple):
    """The number that the curves run along, as the user knows it."""

    name: str
    sign: int  # turns a stored score into the user's
    banded: bool = False  # whether the floors are for its bands, and not for each value

    @property
    def given(self) -> str:
        if self.banded:
            return f"the row's band of {self.name} alone (not the signals behind it)"
        return self.name


class Claim(ABC):
    """The curves count hits and misses. A claim says what a hit is, and which floors it gives."""

    name: ClassVar[str]  # in files
    event: ClassVar[str]  # what a floor is the probability of
    score_name: ClassVar[str]
    directions: ClassVar[int]  # in which rows are accepted; they share delta
    reader: ScoreExtractor

    # At the fit.

    @property
    @abstractmethod
    def hit(self) -> str:
        """The words that follow "the chance of"."""

    @abstractmethod
    def targets(self, groups: Groups, targets: Targets) -> tuple[Levels, Levels]:
        """The targets for a hit and for a miss."""

    @abstractmethod
    def keeping(self, groups: Groups, sampled: Sampling) -> list[KeepRates]:
        """The rates at which each group's hits and misses were kept."""

    @abstractmethod
    def remedy(self, bins: Bins, axis: Axis, settings: Settings, peak: str) -> str:
        """What to try when this group's rows refute the assumption. `peak` names that option."""

    def notes(self, groups: Groups, settings: Settings) -> tuple[str, ...]:
        return settings.sampled.notes()

    @property
    def axis(self) -> Axis:
        return Axis(f"the {self.score_name}", self.reader.sign)

    @staticmethod
    def trend(axis: Axis, unimodal: bool = False) -> str:
        if unimodal:
            return f"has one peak along {axis.name}: it never falls and then rises again"
        moves = "rises" if axis.sign > 0 else "falls"
        steps = " from band to band" if axis.banded else ""
        return f"does not fall as {axis.name} {moves}{steps}"

    def assumption(self, groups: Groups, axis: Axis, unimodal: bool = False) -> str:
        """What floors from each group's own rows assume."""
        within = " and ".join(words.removeprefix("the ") for words in groups.conditions())
        shape = f"the chance of {self.hit} {self.trend(axis, unimodal)}"
        return f"{shape}, within each {within}" if within else shape

    def guarantee(
        self, groups: Groups, axis: Axis, assumption: str, delta: float, rows: int
    ) -> Guarantee:
        inputs = [axis.given, *groups.conditions()]
        return Guarantee.of(
            event=self.event, inputs=inputs, assumption=assumption, delta=delta, rows=rows
        )

    # For new rows.

    @abstractmethod
    def inputs(self, groups: Groups) -> tuple[Input, ...]: ...

    @abstractmethod
    def scores(self, query: Query) -> tuple[Features, Ranked]:
        """The numbers that the rows were read as, and their scores."""

    @abstractmethod
    def floors(
        self, curves: Curves, query: Query, targets: Targets, rows: Ranked, by: Labels | None,
        group: Ints, reasons: Reasons,
    ) -> tuple[Floats, Labels | None, Labels | None]:  # fmt: skip
        """Each row's floor, prediction and class of target. It may add to `reasons`."""

    @abstractmethod
    def ceiling(self, curves: Curves, rows: Assessment) -> Floats: ...

    @abstractmethod
    def explain(self, curves: Curves, row: Assessment, sign: int, sampled: bool) -> Explanation: ...

    @abstractmethod
    def fingerprint(self, values: Floats, truth: Labels | None, right: Bools | Ints) -> int:
        """See `Fit.fingerprint`."""

    # How it describes itself; see `Fit`.

    @abstractmethod
    def classes(self, groups: Groups) -> tuple[Label, ...]: ...

    @property
    @abstractmethod
    def predicts(self) -> bool: ...

    @property
    def all_labels(self) -> tuple[Label, ...]:
        return ()

    @abstractmethod
    def view(self, curves: Curves, targets: Targets) -> StepView: ...

    @abstractmethod
    def facts(self, curves: Curves, header: Header, sign: int) -> dict[str, Any]: ...

    @abstractmethod
    def contents(self) -> dict[str, Any]:
        """Entries for the top level of the file."""

    @classmethod
    @abstractmethod
    def read(cls, file: Contents, groups: Groups) -> Self: ...


def certified(counts: Tally, claim: Claim, settings: Settings) -> tuple[Curves, list[KeepRates]]:
    """The curves that these counts prove, and the rates that they allow for."""
    keeping = claim.keeping(counts.groups, settings.sampled)
    hit_targets, miss_targets = claim.targets(counts.groups, settings.targets)
    curves = Curves.certify(
        counts,
        settings.delta / claim.directions,
        hit_targets,
        miss_targets,
        keeping,
        unimodal=settings.unimodal,
        seed=settings.seed,
    )
    return curves, keeping
