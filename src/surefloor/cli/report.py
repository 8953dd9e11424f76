"""`surefloor report`."""

from surefloor.certificate import Policy
from surefloor.certificate.campaign import protect_labels
from surefloor.checks.monitor.watch import History, Watch
from surefloor.cli import flags
from surefloor.cli.console import say
from surefloor.cli.monitor import table_names
from surefloor.cli.sources import open_certificate, open_source
from surefloor.columns.matching import read_evidence
from surefloor.data.arrays import as_probability
from surefloor.data.files import protect_inputs, require_writable
from surefloor.errors import InputError


def report(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: flags.Output,
    monitor: str | None = None,
    alpha: float = 0.05,
    target: flags.TargetOverride = None,
    sampled: flags.Sampled = None,
    model_id: flags.ModelId = None,
    columns: flags.Columns = flags.Columns(),
    joining: flags.Joining = flags.Joining(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> int:
    """Write one HTML page on what a certificate promises.

    With a table, the page shows what is accepted in it; with labels too, it holds the audit. The
    exit status is 0 whenever the page is written: to act on the verdict, use `audit`.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    out
        The page to write.
    monitor
        The --state file of this certificate's monitor, whose evidence the page then shows.
    alpha
        The false-alarm rate: the maximum chance that the audit fails although the floors hold.
    """
    protect_inputs(out, [certificate, *tables, *joining.paths, *filter(None, [monitor])])
    require_writable(out)
    protect_labels(out)
    alpha = as_probability(alpha, "--alpha")
    if not tables and (
        columns != flags.Columns() or joining != flags.Joining() or sampled or cluster
    ):
        raise InputError("column, label and Dask flags need a TABLE; name one, or leave them out")
    fitted = open_certificate(certificate, model_id)
    policy = Policy.of(fitted, flags.parse_target(target), sampled=flags.parse_rates(sampled))

    from surefloor.report.result import report_batches

    if tables:
        with open_source(tables, reading, cluster, joining) as source:
            evidence = read_evidence(policy.fit, source, columns.naming(labelling))
            page = report_batches(policy, evidence, alpha, monitor, table_names(tables))
    else:
        page = report_batches(policy, None, alpha, monitor)
    page.save(out)
    verdict = page.audit.summary if page.audit else "With no table, the floors were not tested."
    say(f"Wrote {out}.", verdict)
    if monitor is not None:
        say(Watch(History.of(monitor)).summary)
    return 0
