"""What to do when an audit or a monitor finds rows below their floors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from surefloor.certificate import Fit
from surefloor.checks.sets import PREDICTION, SLICE
from surefloor.errors import listing
from surefloor.scores.view import StepView


def unpromised_kinds(by_prediction: bool) -> set[str]:
    """The kinds of set that can fall short while a certificate keeps its promise."""
    return {SLICE} if by_prediction else {SLICE, PREDICTION}


@dataclass(frozen=True)
class Remedies:
    by_prediction: bool = True
    # The named columns that fell short, where that is known.
    new_columns: tuple[str, ...] = ()
    searched_columns: tuple[str, ...] = ()  # the fit had these as context already

    @classmethod
    def of(cls, fit: Fit, weak_columns: Sequence[str]) -> "Remedies":
        remembered = dict(fit.header.columns).get("context", ())
        searched = set(remembered)
        for view in fit.views(fit.header.targets):
            if isinstance(view, StepView):
                searched.update(view.context)
        # A fit from Python remembers only the columns of the segments that it found.
        all_known = remembered or fit.segments is None
        return cls(
            by_prediction=fit.by_prediction,
            new_columns=tuple(name for name in weak_columns if all_known and name not in searched),
            searched_columns=tuple(name for name in weak_columns if name in searched),
        )

    def text(self, failed: Collection[str]) -> str:
        """Advice for these kinds of set."""
        advice = []
        if not unpromised_kinds(self.by_prediction).issuperset(failed):
            advice.append("Stop relying on this certificate, and fit again on fresh rows.")
        elif PREDICTION in failed:
            advice.append(
                "The certificate pools the predicted classes, so it promised nothing for one "
                "alone. To protect each, fit again with the predictions and per_class=True "
                "(--per-class)."
            )
        if SLICE in failed:
            advice.append("The certificate promised nothing about the columns that you named.")
            advice.append(self._for_columns())
        return " ".join(advice)

    def _for_columns(self) -> str:
        if self.new_columns:
            return (
                f"To protect those rows, try refitting with {listing(self.new_columns)} added to "
                "context= (--context), or as groups (--by)."
            )
        if self.searched_columns:
            return (
                f"The fit searched {listing(self.searched_columns)} and missed those rows, so try "
                "refitting with these labelled rows added."
            )
        return (
            "To protect those rows, try refitting with these labelled rows added, so that the "
            "search of context= (--context) over those columns can find them."
        )
