"""`surefloor audit`."""

from dataclasses import asdict
from functools import partial

from surefloor.binding.matching import match
from surefloor.binding.vocabulary import settle
from surefloor.certificate import Certificate
from surefloor.checking.audit import judge
from surefloor.checking.evidence import Evidence
from surefloor.checking.outcomes import Outcomes
from surefloor.cli.console import FAILED, TOO_FEW_ROWS, guarantee_json, say, say_json
from surefloor.cli.flags import (
    AsJson,
    Cluster,
    Columns,
    Labelling,
    ModelId,
    Reading,
    Tables,
    TargetOverride,
    parse_target,
)
from surefloor.cli.sources import Source, open_certificate, open_source
from surefloor.data.arrays import as_probability
from surefloor.data.batches import Batches


def audit(
    certificate: str,
    /,
    *tables: Tables,
    alpha: float = 0.05,
    target: TargetOverride = None,
    model_id: ModelId = None,
    as_json: AsJson = False,
    columns: Columns = Columns(),
    labelling: Labelling = Labelling(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
) -> int:
    """Test a certificate's floors against fresh labelled rows.

    Exits with status 3 if they fail, and 4 if there are too few rows to tell. Without labels, it
    reports the share accepted and the shift in scores. --by names a further column to check.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    alpha
        The chance, over all checks together, of failing floors that hold.
    """
    alpha = as_probability(alpha, "--alpha")
    fitted = open_certificate(certificate, model_id)
    targets = fitted._targets(parse_target(target))
    with open_source(tables, reading, cluster) as source:
        evidence, labelled = read_evidence(fitted, source, columns, labelling)
        outcomes = evidence.fold(partial(Outcomes.of, fitted, targets, True))
    result = judge(fitted, outcomes, targets, alpha, labelled)
    if as_json:
        derived = {
            "guarantee": guarantee_json(result.guarantee),
            "passed": result.passed,
            "summary": result.summary,
            "failures": [asdict(check) for check in result.failures],
        }
        say_json(asdict(result) | derived)
    else:
        say(*str(result).split("\n"))
    return {"failed": FAILED, "too few rows": TOO_FEW_ROWS}.get(result.verdict, 0)


def read_evidence(
    certificate: Certificate, source: Source, columns: Columns, labelling: Labelling
) -> tuple[Batches[Evidence], bool]:
    """A table's rows for this certificate, and whether they have labels."""
    layout = match(certificate, source.table, columns, labelled=True)
    if labelled := "label" in layout.columns:
        layout = settle(source, layout, labelling)[0]
    return source.batches(layout.used).map(layout.evidence), labelled
