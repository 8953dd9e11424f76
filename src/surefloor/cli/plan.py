"""`surefloor plan`."""

from dataclasses import asdict

from surefloor.checks.planning import plan_for, plan_without_rows
from surefloor.cli import flags
from surefloor.cli.console import say, say_json
from surefloor.cli.sources import open_source
from surefloor.columns.fitting import Fitting
from surefloor.data.arrays import as_count
from surefloor.errors import InputError


def plan(
    *tables: flags.Tables,
    groups: int | None = None,
    budget: int | None = None,
    as_json: flags.AsJson = False,
    columns: flags.Columns = flags.Columns(),
    promise: flags.Promise = flags.Promise(),
    joining: flags.Joining = flags.Joining(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Say how many labels a target needs. Given a table, estimate the gain from more labels.

    Parameters
    ----------
    tables
        Labelled rows, with the column flags of `fit`. They may be left out.
    groups
        How many groups will share delta, when there is no table.
    budget
        Also estimate the share accepted if `start` and `pick` chose this many rows to label.
    """
    settings = promise.settings()
    if budget is not None and not tables:
        raise InputError("--budget needs a TABLE, with --score, --proba or --logits")
    if not tables:
        if columns != flags.Columns():
            raise InputError("column flags need a TABLE; without one, use --groups N")
        count = 1 if groups is None else as_count(groups, "--groups")
        result = plan_without_rows(settings, count, sides=2 if promise.positive else 1)
    elif groups is not None:
        raise InputError("--groups is for planning without a table; name the group with --by")
    elif columns.context is not None:
        raise InputError("plan does not look for weak segments; leave --context out, or try `fit`")
    elif columns.features is not None:
        raise InputError("plan works from a model's scores alone; leave --features out")
    else:
        main = flags.main_role(columns, promise)
        with open_source(tables, reading, joining=joining) as source:
            naming = columns.naming(labelling, promise.whole)
            fitting = Fitting.of(source, main, naming, promise.reverse)
            settings = fitting.checked(settings)
            intake = fitting.intake(settings, promise.per_class, promise.positive)
            result = plan_for(intake, settings, budget)
    if as_json:
        say_json(asdict(result))
    else:
        say(*str(result).split("\n"))
