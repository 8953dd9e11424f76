"""Rankings of earlier releases that we know to be faulty. They open whole, with floors of 0."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from surefloor.certificate import Fit
from surefloor.errors import in_words

if TYPE_CHECKING:
    from surefloor.scores.ranking.signals import Signals

_ON_LOGARITHMS = (
    "this certificate's ranking is from release 0.1, and gave too high a floor to rows with many "
    "duplicates. Its floors are 0 until you fit it again"
)
_FEW_VALUES = (
    "this certificate's ranking is from an earlier release, and combines a signal that has few "
    "values ({}), which gave floors that were too high. Its floors are 0 until you fit it again; "
    "give any rating or pass/fail score as by= (--by)"
)


def upgrade_signals(entries: dict[str, Any]) -> None:
    """Bring the entries of a ranking of version 3 or less up to date, in place."""
    entries.update(had_features=entries["reference"] is not None, withdrawn=None, opinion=None)
    entries["shortest"] = 0.0
    if isinstance(entries["reference"], dict):
        entries["reference"]["of_means"] = False
    if entries["least_distance"] is None:
        entries["least_distance"] = 1.0
        # Only release 0.1 did not limit distances. It ranked by their logarithms.
        if entries["had_features"] and entries["ranking"] is not None:
            entries.update(ranking=None, withdrawn=_ON_LOGARITHMS)


def without_faulty_floors(fit: Fit) -> Fit:
    """The same fit, with no steps if its ranking is faulty."""
    if fit.kind != "scores":
        return fit
    # Here, so that opening another kind loads none of this.
    from surefloor.scores.evidence.steps import Steps
    from surefloor.scores.fitted import ScoreFit

    if not (isinstance(fit, ScoreFit) and "signals" in fit.names):
        return fit
    signals = cast("Signals", fit.parts[0])
    coarse = signals.coarse(fit.reader)
    if coarse:
        signals = replace(signals, withdrawn=_FEW_VALUES.format(in_words(coarse)))
    if signals.withdrawn is None:
        return fit
    curves = replace(fit.curves, up=Steps.none(), down=Steps.none(), falling=None)
    return replace(fit, curves=curves, parts=(signals, *fit.parts[1:]))
