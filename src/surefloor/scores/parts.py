"""What a ranking, a gate or a kind of evidence adds to floors on a score."""

from typing import Any, ClassVar, Self

from surefloor.certificate import Assessment, Clause, Contents, Explanation, Input, Query
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.fit import WeakSegment
from surefloor.data.arrays import Floats
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Axis, Ranked
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.view import StepView


class Part:
    """What one stage learned, as new rows meet it. By default, every method changes nothing."""

    name: ClassVar[str]  # in files, and in `fitted.PARTS`
    # Whether each step rests on its own group's rows, with a test at the fit's target.
    counts_rows: ClassVar[bool] = True

    # What it does to rows.

    def rank(self, reader: ScoreExtractor, query: Query, rows: Ranked) -> Ranked:
        return rows

    def gate(self, query: Query, rows: Assessment) -> Reasons | None:
        """Each new row's reason to get floor 0, whatever its score."""
        return None

    def together(self, query: Query, rows: Assessment) -> Assessment:
        """The last step, once every row has a floor of its own."""
        return rows

    def ceiling(self, ceiling: Floats) -> Floats:
        return ceiling

    def applied(self, rows: ScoredRows) -> ScoredRows:
        """Labelled rows as the curves see them: ranked, and without those that the gate stops."""
        return rows

    # How it describes itself.

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        """What new rows need. It replaces an earlier input with the same keyword."""
        return ()

    def axis(self, reader: ScoreExtractor, axis: Axis) -> Axis:
        return axis

    def clauses(self) -> tuple[Clause, ...]:
        """What it adds to the promise."""
        return ()

    def explain(self, curves: Curves, row: Assessment, so_far: Explanation) -> Explanation:
        return so_far

    def cause(self, query: Query, row: Assessment) -> str:
        """See `Fit.cause`."""
        return ""

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        return view

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        return {}

    def remarks(self, reader: ScoreExtractor, view: StepView) -> tuple[str, ...]:
        """See `Fit.remarks`."""
        return ()

    def segments(self, view: StepView) -> tuple[WeakSegment, ...] | None:
        """See `Fit.segments`."""
        return None

    def lowerings(self) -> tuple[str, ...]:
        """See `Fit.lowerings`."""
        return ()

    def privacy(self) -> str | None:
        """See `Fit.privacy`."""
        return None

    def caveats(self, reader: ScoreExtractor) -> tuple[str, ...]:
        """What whoever loads it must be told."""
        return ()

    # How it is saved.

    def contents(self) -> dict[str, Any]:
        """Entries for the top level of the file."""
        return {}

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        return cls()
