"""The report: from a certificate and any rows to a page."""

import html
from dataclasses import dataclass
from typing import Any

from surefloor.certificate.decisions import TargetLike
from surefloor.checking.audit import judge
from surefloor.checking.evidence import Evidence
from surefloor.checking.verdict import Audit
from surefloor.data.arrays import as_probability
from surefloor.data.batches import Batches
from surefloor.reporting.page import render
from surefloor.reporting.subject import Subject
from surefloor.reporting.survey import checked, survey_of
from surefloor.support.files import PathLike, replacing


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
    certificate: Any,
    new: Any = None,
    y: Any = None,
    *,
    correct: Any = None,
    alpha: float = 0.05,
    target: TargetLike = None,
    predictions: Any = None,
    by: Any = None,
    features: Any = None,
    slices: Any = None,
) -> Report:
    """One HTML page on what a certificate promises, for whoever must sign it off.

    With `new` rows it shows what is accepted among them and why the rest is not; with their labels
    too, it holds the audit. The arguments are those of `audit`.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> sf.report(cert, [0.9] * 200, [True] * 200).audit.verdict
    'passed'
    """
    alpha = as_probability(alpha, "alpha")
    subject, evidence = checked(
        certificate,
        new,
        y,
        target=target,
        correct=correct,
        predictions=predictions,
        by=by,
        features=features,
        slices=slices,
    )
    return report_batches(subject, evidence, alpha)


def report_batches(subject: Subject, evidence: Batches[Evidence] | None, alpha: float) -> Report:
    survey, audit = survey_of(subject, evidence), None
    if survey is not None:
        audit = judge(subject.certificate, survey.outcomes, subject.targets, alpha, survey.labelled)
    return Report(render(subject, survey, audit), audit)
