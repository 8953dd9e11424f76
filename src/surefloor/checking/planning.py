"""How many labels a target takes, and what more of them would probably buy."""

from dataclasses import dataclass, field, replace

import numpy as np

from surefloor.certificate import Settings, TargetLike
from surefloor.certificate.fitting import Seed
from surefloor.certificate.guarantee import percent
from surefloor.curves.advice import fewest_rows, rows_needed
from surefloor.curves.bins import Bins, ScoredRows, Tally, tally
from surefloor.curves.reader import Reader
from surefloor.curves.risk import tally_risk
from surefloor.curves.steps import Steps
from surefloor.data.arrays import Floats, Numbers, as_count
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import Column, Label
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError, counted

FACTORS = (2, 5, 10)


@dataclass(frozen=True)
class Plan:
    """What `plan` found. `str` gives it in words.

    Attributes
    ----------
    target
        The target planned for; the highest, where each class has its own.
    fewest_rows
        With fewer labelled rows in a group, all of them right, no valid method reaches it.
    rows_a_group, rows_needed
        How many surefloor needs, all of them right: in each group, and in all.
    rows, accepted_share
        The labelled rows given, if any, and the share of them that a fit on them accepts.
    estimates
        The share likely to be accepted with 2, 5 and 10 times the labels. Estimates, not promises.
    """

    target: float
    delta: float
    groups: int
    fewest_rows: int
    rows_a_group: int
    rows_needed: int
    rows: int = 0
    accepted_share: float | None = None
    estimates: dict[int, float] = field(default_factory=dict)

    def __str__(self) -> str:
        spread = f"{self.rows_a_group:,} in each of {self.groups:,} groups, " * (self.groups > 1)
        lines = [
            f"To prove a target of {percent(self.target)} with {percent(1 - self.delta)} "
            "confidence, even if every labelled row is right:",
            f"  any method needs at least {counted(self.fewest_rows, 'row')}"
            + " in each group" * (self.groups > 1),
            f"  surefloor needs {spread}{self.rows_needed:,}" + " in all" * (self.groups > 1),
            "Rows with errors among them take more, and only scores at or above those rows' are "
            "accepted.",
        ]
        if self.accepted_share is not None:
            lines += [
                "",
                f"With these {counted(self.rows, 'labelled row')}, {self.accepted_share:.1%} are "
                "accepted. Estimates, not guarantees, for more rows like them:",
                *(
                    f"  {times:>2} times the labels ({times * self.rows:,}): about {share:.0%}"
                    for times, share in self.estimates.items()
                ),
            ]
        return "\n".join(lines)


def plan(
    score: Numbers | None = None,
    correct: Column | None = None,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    groups: int = 1,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool = False,
    reverse: bool = False,
    positive: Label | None = None,
    random_state: Seed = 0,
) -> Plan:
    """The fewest labels that could reach a target and, given rows, what more would probably buy.

    Parameters
    ----------
    score, correct, by, predictions, per_class, reverse
        Labelled rows, as `certify_scores` takes them. They may be left out.
    groups
        How many groups will share delta, when no rows are given.
    positive
        Plan for `Monotone(positive)` instead: `score` is then the risk, and `correct` the labels.

    Returns
    -------
    Plan
        Words when printed, with `fewest_rows`, `rows_needed`, `accepted_share` and `estimates`.

    Raises
    ------
    InputError
        For a bad argument, or a missing value.

    Examples
    --------
    >>> plan(target=0.99).fewest_rows
    299
    """
    settings = Settings.checked(delta, target, random_state)
    if score is None and correct is None:
        return plan_without_rows(settings, as_count(groups, "groups"))
    if groups != 1:
        raise InputError("groups= is for planning without rows; give each row's group as by=")
    if positive is not None:
        rows = LabelledRows.checked(score, correct, by)
        return plan_for_risk(in_memory(rows), positive, settings)
    per_class = settings.wants_classes(per_class, predictions is not None)
    scored = Reader(reverse=bool(reverse)).scored(per_class, score, correct, predictions, by)
    return plan_for_scores(in_memory(scored), settings)


def plan_without_rows(settings: Settings, groups: int, sides: int = 1) -> Plan:
    if not (target := max(settings.targets.levels, default=0)):
        raise InputError("a plan needs a target; pass target= (--target)")
    each = rows_needed(target, settings.delta / sides / groups)
    fewest = fewest_rows(target, settings.delta)
    return Plan(target, settings.delta, groups, fewest, each, each * groups)


def plan_for_scores(rows: Batches[ScoredRows], settings: Settings) -> Plan:
    counts = tally(rows, settings.seed)
    return _plan_with(counts, [counts.groups.targets(settings.targets)], settings)


def plan_for_risk(rows: Batches[LabelledRows], positive: Label | None, settings: Settings) -> Plan:
    _, _, counts, targets = tally_risk(rows, positive, settings)
    return _plan_with(counts, targets, settings)


def _plan_with(counts: Tally, targets: list[list[float | None]], settings: Settings) -> Plan:
    """`targets` are each group's: for hits, and for a risk score then for misses."""
    needs = plan_without_rows(settings, len(counts.bins), len(targets))
    delta, rng = settings.delta / len(targets), np.random.default_rng(settings.seed)
    chances = [_smoothed(bins) for bins in counts.bins]
    # Many groups average out by themselves.
    repeats = max(1, 20 // len(counts.bins))

    def imagined(factor: int) -> float:
        drawn = [
            replace(bins, rows=factor * bins.rows, hits=rng.binomial(factor * bins.rows, chance))
            for bins, chance in zip(counts.bins, chances, strict=True)
        ]
        return _accepted_share(drawn, delta, targets)

    now = _accepted_share(counts.bins, delta, targets)
    shares = [float(np.mean([imagined(factor) for _ in range(repeats)])) for factor in FACTORS]
    estimates = dict(zip(FACTORS, np.maximum.accumulate(shares).tolist(), strict=True))
    return replace(needs, rows=counts.rows, accepted_share=now, estimates=estimates)


def _smoothed(bins: Bins) -> Floats:
    """A rising estimate of each bin's chance of a hit, which takes no run of luck for certainty."""
    from scipy.optimize import isotonic_regression

    rows, hits = bins.rows.astype(np.float64), bins.hits.astype(np.float64)
    rows[[0, -1]] += 0.5  # half a hit at the bottom, and half a miss at the top
    hits[0] += 0.5 if len(rows) > 1 else 0.25
    return np.clip(isotonic_regression(hits / rows, weights=rows).x, 0, 1)


def _accepted_share(bins: list[Bins], delta: float, targets: list[list[float | None]]) -> float:
    accepted = 0
    for side, levels in enumerate(targets):
        steps = Steps.certify([b.mirrored() for b in bins] if side else bins, delta, levels)
        for group, level in enumerate(levels):
            accepted += int(steps.reaching(group, np.array([level or np.inf]))[0])
    return min(1.0, accepted / sum(int(b.rows.sum()) for b in bins))
