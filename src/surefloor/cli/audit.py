"""`surefloor audit`."""

from dataclasses import asdict, replace

from surefloor.certificate import Policy
from surefloor.checks.audit import judge
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.segments import SegmentVerdicts
from surefloor.cli import flags
from surefloor.cli.console import FAILED, TOO_FEW_ROWS, guarantee_json, say, say_json
from surefloor.cli.sources import open_certificate, open_source
from surefloor.columns.matching import read_evidence
from surefloor.data.arrays import as_probability


def audit(
    certificate: str,
    /,
    *tables: flags.Tables,
    alpha: float = 0.05,
    target: flags.TargetOverride = None,
    sampled: flags.Sampled = None,
    model_id: flags.ModelId = None,
    as_json: flags.AsJson = False,
    verbose: bool = False,
    columns: flags.Columns = flags.Columns(),
    joining: flags.Joining = flags.Joining(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> int:
    """Test a certificate's floors against fresh labelled rows.

    Exits with status 3 if they fail, and 4 if there are too few rows to tell. Without labels, it
    reports the share accepted and the shift in scores. --by names an extra column to check, and can
    be repeated. Columns are checked alone and in pairs.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    alpha
        The false-alarm rate: the maximum chance that the audit fails although the floors hold.
    verbose
        Also print more rows of each table, the errors by true class, and the guarantee.
    """
    alpha = as_probability(alpha, "--alpha")
    fitted = open_certificate(certificate, model_id)
    policy = Policy.of(fitted, flags.parse_target(target), sampled=flags.parse_rates(sampled))
    with open_source(tables, reading, cluster, joining) as source:
        evidence = read_evidence(policy.fit, source, columns.naming(labelling))
        outcomes = Outcomes.over(policy, evidence)
    result = judge(policy, outcomes, alpha)
    if as_json:
        derived = {
            "guarantee": guarantee_json(result.guarantee),
            "passed": result.passed,
            "summary": result.summary,
            "failures": [asdict(check) for check in result.failures],
            "limits": [asdict(limit) | {"failed": limit.failed} for limit in result.limits],
            "hidden": result.hidden,
            "segments": result.segments.to_dicts(),
        }
        # The private counts are large, and `segments` stands for them.
        fields = asdict(replace(result, _segments=SegmentVerdicts()))
        say_json({name: value for name, value in fields.items() if name[0] != "_"} | derived)
    else:
        say(*(str(result) if verbose else result.brief()).split("\n"))
    return {"failed": FAILED, "too few rows": TOO_FEW_ROWS}.get(result.verdict, 0)
