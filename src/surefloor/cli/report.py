"""`surefloor report`."""

from surefloor.cli.audit import read_evidence
from surefloor.cli.console import say
from surefloor.cli.flags import (
    Cluster,
    Columns,
    Labelling,
    ModelId,
    Output,
    Reading,
    Tables,
    TargetOverride,
    parse_target,
)
from surefloor.cli.sources import open_certificate, open_source
from surefloor.data.arrays import as_probability
from surefloor.errors import InputError
from surefloor.support.files import protect_inputs, require_writable


def report(
    certificate: str,
    /,
    *tables: Tables,
    out: Output,
    alpha: float = 0.05,
    target: TargetOverride = None,
    model_id: ModelId = None,
    columns: Columns = Columns(),
    labelling: Labelling = Labelling(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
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
    alpha
        The chance, over all the audit's checks together, of failing floors that hold.
    """
    protect_inputs(out, [certificate, *tables])
    require_writable(out)
    alpha = as_probability(alpha, "--alpha")
    if not tables and (columns != Columns() or cluster):
        raise InputError("column and Dask flags need a TABLE; name one, or leave them out")
    fitted = open_certificate(certificate, model_id)

    # These load matplotlib, which no other command should wait for.
    from surefloor.reporting.result import report_batches
    from surefloor.reporting.subject import Subject

    subject = Subject(fitted, fitted._targets(parse_target(target)))
    if tables:
        with open_source(tables, reading, cluster) as source:
            evidence, _ = read_evidence(fitted, source, columns, labelling)
            page = report_batches(subject, evidence, alpha)
    else:
        page = report_batches(subject, None, alpha)
    page.save(out)
    verdict = page.audit.summary if page.audit else "With no table, the floors were not tested."
    say(f"Wrote {out}.", verdict)
    return 0
