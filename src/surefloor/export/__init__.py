"""A certificate's steps as SQL or JSON, for decisions that are made outside Python."""

from collections.abc import Mapping

from surefloor.certificate import Policy, TargetLike, fit_of
from surefloor.checks.arguments import Certified
from surefloor.errors import InputError
from surefloor.export.document import document
from surefloor.export.rules import Rules
from surefloor.scores.models.fitted import stages_of


def export(
    certificate: Certified,
    to: str = "sql",
    *,
    dialect: str | None = None,
    table: str | None = None,
    target: TargetLike = None,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
) -> str:
    """SQL or JSON that makes a certificate's decisions, and never gives a higher floor.

    See docs/export.md. Proof: docs/proofs/export.md.

    Parameters
    ----------
    certificate
        One whose floors are steps along one or several scores, a risk score or a model's outputs;
        or a cascade, for which a column `model` is added too.
    to
        "sql" for one SELECT that adds `floor`, `decision` and `reason`; or "json".
    dialect
        "duckdb" (the default), "sqlite", "postgres", "spark", "bigquery" or "snowflake".
    table
        The table to read, such as "database.schema.table". The default is "predictions".
    target
        Overrides the certificate's target.
    columns
        Your own names for the certificate's columns, as in {"score": "confidence"}. A fit in Python
        calls them `score`, `by` and `prediction`.
    prefix
        Goes before the names of the columns that the SQL adds.

    Returns
    -------
    str

    Raises
    ------
    InputError
        For a certificate of another kind or with no target, and for a bad argument.

    Examples
    --------
    >>> import sqlite3
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> db = sqlite3.connect(":memory:")
    >>> _ = db.execute("CREATE TABLE predictions AS SELECT 0.5 AS score")
    >>> db.execute(sf.export(cert, to="sql", dialect="sqlite")).fetchall()
    [(0.5, 0.0, 'review', 'low floor')]
    """
    if to not in ("sql", "json"):
        raise InputError(f"to={to!r} (--to) must be 'sql' or 'json'")
    if to == "json" and (dialect is not None or table is not None or prefix):
        raise InputError("a dialect, a table and a prefix are for SQL; leave them out for JSON")
    policy = Policy.of(fit_of(certificate), target)
    dialect = "duckdb" if dialect is None else dialect
    table = "predictions" if table is None else table
    if stages_of(policy.fit):
        from surefloor.export.cascade import cascade_document, cascade_query, stage_rules

        stages = stage_rules(policy, columns or {})
        if to == "json":
            return cascade_document(policy, stages)
        return cascade_query(policy, stages, dialect, table, prefix)

    rules = Rules.of(policy, columns or {})
    if to == "json":
        return document(rules)

    from surefloor.export.query import query

    return query(rules, dialect, table, prefix)
