"""`surefloor export`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from surefloor.certificate import as_certificate
from surefloor.certificate.campaign import protect_labels
from surefloor.cli import flags
from surefloor.cli.console import notify
from surefloor.cli.sources import open_certificate
from surefloor.data.files import protect_inputs, replacing
from surefloor.data.text import printable
from surefloor.errors import InputError
from surefloor.export import export as exported


def export(
    certificate: str,
    /,
    *,
    to: str,
    out: flags.Output = "-",
    dialect: str | None = None,
    table: str | None = None,
    column: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    prefix: str = "",
    target: flags.TargetOverride = None,
    model_id: flags.ModelId = None,
) -> None:
    """Write SQL or JSON that makes a certificate's decisions outside Python.

    Example: surefloor export model.sfc --to sql --dialect postgres --table predictions

    Parameters
    ----------
    certificate
        The file that `fit` or `update` wrote.
    to
        sql or json.
    out
        The file to write, or - for standard output.
    dialect
        duckdb (the default), sqlite, postgres, spark, bigquery or snowflake.
    table
        The table that the SQL reads, as table, schema.table or database.schema.table. By default,
        predictions.
    column
        Your name for one of the certificate's columns, as score=confidence. It may be repeated.
    prefix
        Put this before the names of the added columns.
    """
    if out != "-":
        protect_inputs(out, [certificate])
        protect_labels(out)
    unpaired = [pair for pair in column or () if "=" not in pair]
    if unpaired:
        raise InputError(f"--column {unpaired[0]!r} must be two names, as in score=confidence")
    text = exported(
        as_certificate(open_certificate(certificate, model_id)),
        to,
        dialect=dialect,
        table=table,
        target=flags.parse_target(target),
        columns=dict(pair.split("=", 1) for pair in column or ()),
        prefix=prefix,
    )
    # As bytes, so that a line break inside a group's name stays what it is on every system.
    if out == "-":
        sys.stdout.buffer.write((printable(text, "\n") if sys.stdout.isatty() else text).encode())
        return
    with replacing(out) as draft:
        draft.write_bytes(text.encode())
    notify(out, kind="wrote")
