"""The report: from a certificate and any rows to a page."""

import html
from dataclasses import dataclass
from typing import Any

from surefloor.certificate import Policy, TargetLike
from surefloor.certificate.sampling import Rates
from surefloor.checks.arguments import Certified, as_evidence
from surefloor.checks.audit import judge
from surefloor.checks.evidence import Evidence
from surefloor.checks.monitor.watch import History, Watch
from surefloor.checks.verdict import Audit
from surefloor.data.arrays import Numbers, as_probability
from surefloor.data.batches import Batches
from surefloor.data.files import PathLike, replacing
from surefloor.data.labels import Column
from surefloor.report.findings import Findings
from surefloor.report.page import render
from surefloor.report.survey import survey_of


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` made. A notebook displays the page.

    Attributes
    ----------
    html
        The whole page. It holds no script and needs no network.
    audit
        What `audit` gives for the same rows; None without rows.
    """

    html: str
    audit: Audit | None

    def save(self, path: PathLike) -> None:
        """Write the page, whole or not at all."""
        with replacing(path) as draft:
            draft.write_bytes(self.html.encode())

    def __repr__(self) -> str:
        verdict = "no rows" if self.audit is None else f"audit: {self.audit.verdict}"
        return f"<Report ({verdict}); save(path) writes the page>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            "<iframe sandbox title='surefloor report' style='width:100%;height:48rem;border:0' "
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def report(
    certificate: Certified,
    new: Numbers | None = None,
    y: Column | None = None,
    *,
    correct: Column | None = None,
    alpha: float = 0.05,
    target: TargetLike = None,
    predictions: Column | None = None,
    by: Column | None = None,
    features: Numbers | None = None,
    context: Any = None,
    slices: Column | None = None,
    unit: Column | None = None,
    sampled: Rates = None,
    monitor: Watch | PathLike | None = None,
    name: str | None = None,
) -> Report:
    """One HTML page on what a certificate promises, for whoever must sign it off.

    With `new` rows it shows what is accepted among them and why the rest is not; with their labels
    too, it holds the audit. The other arguments are those of `audit`.

    Parameters
    ----------
    monitor
        What `monitor` returned for this certificate, or its file. The page shows its evidence.
    name
        What the page calls the new rows, such as their file's name.

    Returns
    -------
    Report
        With `html`, `save(path)` and `audit`.

    Raises
    ------
    InputError
        As `audit` does; or if `monitor` watches another certificate or target.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> sf.report(cert, [0.9] * 200, [True] * 200).audit.verdict
    'passed'
    """
    alpha = as_probability(alpha, "alpha")
    policy, evidence = as_evidence(
        certificate, new, y, correct=correct, target=target, predictions=predictions, by=by,
        features=features, context=context, slices=slices, unit=unit, sampled=sampled,
    )  # fmt: skip
    return report_batches(policy, evidence, alpha, monitor, name)


def report_batches(
    policy: Policy,
    evidence: Batches[Evidence] | None,
    alpha: float,
    monitor: Watch | PathLike | None = None,
    name: str | None = None,
) -> Report:
    watch = None
    if monitor is not None:
        history = History.of(monitor, "monitor")
        history.state.require_same(policy)
        watch = Watch(history)
    survey = survey_of(policy, evidence)
    audit = None if survey is None else judge(policy, survey.outcomes, alpha)
    return Report(render(Findings(policy, survey, audit, watch, name)), audit)
