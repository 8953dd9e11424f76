"""The report's plots, for matplotlib.

Each function but `evidence` takes a certificate and then, as `surefloor.report` does, any new rows,
their labels and the keywords that describe them. It draws on `ax`, or on a new pyplot figure, and
returns the axes.

Examples
--------
>>> import surefloor as sf
>>> from matplotlib.figure import Figure
>>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
>>> sf.plots.floors(cert, ax=Figure().add_subplot()).get_ylabel()
'Chance of being right'
"""

from typing import Unpack

from matplotlib.axes import Axes

from surefloor.certificate import Policy
from surefloor.certificate.views import MapView, SensitivityView
from surefloor.checks.arguments import Certified, RowKeywords, as_evidence
from surefloor.checks.monitor.watch import History, Watch
from surefloor.data.arrays import Numbers
from surefloor.data.files import PathLike
from surefloor.data.labels import Column, Index, Label, Labels, as_label, as_labels
from surefloor.errors import InputError, listing
from surefloor.report.charts import maps, scores, shares
from surefloor.report.charts.evidence import draw_evidence
from surefloor.report.observed import AverageRegion, has_random_labels
from surefloor.report.survey import Survey, largest_groups, survey_of
from surefloor.report.wording import group_title
from surefloor.scores.groups.groups import Groups
from surefloor.scores.models.fitted import stages_of
from surefloor.scores.view import StepView

__all__ = [
    "acceptance",
    "average",
    "distribution",
    "evidence",
    "feature_map",
    "floors",
    "sensitivity",
]


def floors(
    certificate: Certified, new: Numbers | None = None, y: Column | None = None, *,
    group: Label | tuple[Label | tuple[Label, ...], ...] | None = None, ax: Axes | None = None,
    **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """Floor and ceiling against the score, with observed accuracy and the accepted region.

    Scores are spaced by the fit's rows, so x runs from 0 to 1 and only the ticks are scores.

    Parameters
    ----------
    group
        The group to draw: a value of `by` (a tuple for several columns), a predicted class, or the
        pair of those for a fit with both.
        By default, the one with the most labelled rows.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the certificate is not on one score, or `group` is not in the fit.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    view = _steps(policy, "floors")
    chosen = largest_groups(view)[0] if group is None else _position(view.curves.groups, group)
    survey = survey_of(policy, rows, [chosen])
    title = group_title(view, chosen, 30)
    ax = ax or _new_axes()
    scores.draw_floors(ax, view, survey, chosen, title)
    return ax


def acceptance(
    certificate: Certified, new: Numbers | None = None, y: Column | None = None, *,
    ax: Axes | None = None, **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """The share accepted against the target: of the new rows, else of a score's own fit.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the certificate is on features and `new` is missing.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    _refuse_a_cascade(policy, "acceptance")
    survey = survey_of(policy, rows)
    if not policy.view(StepView):
        _required(survey, "acceptance")
    ax = ax or _new_axes()
    shares.draw_acceptance(ax, policy, survey)
    return ax


def average(
    certificate: Certified, new: Numbers | None = None, y: Column | None = None, *,
    label: Label | None = None, ax: Axes | None = None, **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """Observed accuracy along the score, over the rows that the average guarantee would accept.

    That guarantee is approximate here: it comes from the certificate's summary of its rows.

    Parameters
    ----------
    label
        For a risk score, the label to accept. By default, the positive one.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the certificate is not on one score, has no single target for all rows, or lacks
        `label`; or if its labelled rows were chosen, sampled by label, or hold weak segments.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    view = _steps(policy, "average")
    delta = policy.fit.header.guarantee.delta
    if not has_random_labels(policy, view):
        raise InputError(
            "plots.average needs a fit on a plain random sample, but this one's rows were chosen, "
            "sampled by label, or parted into weak segments; use plots.floors"
        )
    labels = [side.label for side in view.sides if side.label is not None]
    place = 0 if label is None else Index(labels).find(as_label(label, "label"))
    if place < 0:
        remedy = f"pass one of {listing(labels)}" if labels else "leave it out"
        raise InputError(f"label={label!r} is not a label of a risk score; {remedy}")
    guarantee = AverageRegion.of(view, view.sides[place], delta)
    if guarantee is None:
        raise InputError("plots.average needs one target for all rows; pass a number as target=")
    survey = survey_of(policy, rows)
    ax = ax or _new_axes()
    scores.draw_average(ax, view, survey, guarantee)
    return ax


def feature_map(
    certificate: Certified, new: Numbers | None = None, y: Column | None = None, *,
    ax: Axes | None = None, **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """Each label's floor over one or two features, worked out on a grid of points.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the certificate is not on one or two features, or needs `new` to know where to draw.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    survey = survey_of(policy, rows)
    view = policy.view(MapView)
    corners = maps.extent(view, survey) if view else None
    if view is None or corners is None:
        raise InputError(
            "plots.feature_map needs a certificate on one or two features, and rows in new= if it "
            "does not know where its own lay; otherwise use plots.floors or plots.distribution"
        )
    ax = ax or _new_axes()
    maps.draw_map(ax, policy, view, survey, corners)
    return ax


def distribution(
    certificate: Certified, new: Numbers, y: Column | None = None, *,
    ax: Axes | None = None, **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """The share of the new rows in each range of floor. A score out of range counts as 0.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If `new` is missing or has no rows.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    survey = _required(survey_of(policy, rows), "distribution")
    ax = ax or _new_axes()
    shares.draw_distribution(ax, policy, survey)
    return ax


def sensitivity(
    certificate: Certified, new: Numbers, y: Column | None = None, *,
    ax: Axes | None = None, **given: Unpack[RowKeywords],
) -> Axes:  # fmt: skip
    """The share of the new rows accepted with a quarter to four times the Lipschitz constant.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the certificate was not fitted with `Lipschitz`, or `new` is missing.
        Also for rows or labels that `report` would refuse.
    """
    policy, rows = as_evidence(certificate, new, y, **given)
    view = policy.view(SensitivityView)
    if view is None:
        raise InputError(
            f"plots.sensitivity needs a certificate fitted with Lipschitz, not one of kind "
            f"{policy.fit.kind!r}; use plots.acceptance to vary the target instead"
        )
    survey = _required(survey_of(policy, rows), "sensitivity")
    ax = ax or _new_axes()
    shares.draw_sensitivity(ax, policy, view, survey)
    return ax


def evidence(watch: Watch | PathLike, *, ax: Axes | None = None) -> Axes:
    """A monitor's evidence after each batch, from its result or its file. 1 raises the alarm.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`, or the axes of a new figure.

    Raises
    ------
    InputError
        If the file cannot be read, or the monitor has counted no accepted row with a label.
    """
    history = History.of(watch, "watch")
    if not history.tracks:
        raise InputError("this monitor has counted no accepted row with a label; give it a batch")
    ax = ax or _new_axes()
    draw_evidence(ax, history)
    return ax


def _new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]


def _required(survey: Survey | None, plot: str) -> Survey:
    if survey is None:
        raise InputError(f"plots.{plot} needs rows for this certificate; pass them as new=")
    return survey


def _refuse_a_cascade(policy: Policy, plot: str) -> None:
    if stages_of(policy.fit):
        raise InputError(
            f"plots.{plot} is for one model, and this is a cascade; `report` draws each stage"
        )


def _steps(policy: Policy, plot: str) -> StepView:
    _refuse_a_cascade(policy, plot)
    view = policy.view(StepView)
    if view is None:
        raise InputError(
            f"plots.{plot} needs a certificate on one score, but this one is on features; "
            "use plots.feature_map or plots.distribution"
        )
    return view


def _one_label(value: object) -> Labels:
    return as_labels([as_label(value, "group")], "group")


def _position(groups: Groups, group: object) -> int:
    if not (groups.by or groups.classes):
        raise InputError(f"group={group!r}, but the fit had no groups; leave group= out")
    both = bool(groups.by and groups.classes)
    parts = group if both else (group, group)
    if isinstance(parts, tuple | list) and len(parts) == 2:
        several = groups.names and isinstance(parts[0], tuple | list)
        by = groups.code([list(parts[0])], 1) if several else _one_label(parts[0])
        predicted = _one_label(parts[1]) if groups.classes else None
        position = int(groups.find(1, by, predicted)[0])
        if position >= 0:
            return position
    known = map(groups.key, range(len(groups))) if both else groups.by or groups.classes
    raise InputError(f"group={group!r} is not in the fit; pass one of {listing(known)}")
