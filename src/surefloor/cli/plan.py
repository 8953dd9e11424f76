"""`surefloor plan`."""

from dataclasses import asdict

from surefloor.binding.fitting import Fitting
from surefloor.checking.planning import plan_for_risk, plan_for_scores, plan_without_rows
from surefloor.cli import flags
from surefloor.cli.console import say, say_json
from surefloor.cli.sources import open_source
from surefloor.data.arrays import as_count
from surefloor.errors import InputError


def plan(
    *tables: flags.Tables,
    groups: int | None = None,
    as_json: flags.AsJson = False,
    columns: flags.Columns = flags.Columns(),
    promise: flags.Promise = flags.Promise(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Say how many labels a target takes and, given a table, what more would probably buy.

    Parameters
    ----------
    tables
        Labelled rows, with the column flags of `fit`. They may be left out.
    groups
        How many groups will share delta, when there is no table.
    """
    settings = promise.settings()
    if not tables:
        if columns != flags.Columns():
            raise InputError("column flags need a TABLE; without one, use --groups N")
        count = 1 if groups is None else as_count(groups, "--groups")
        result = plan_without_rows(settings, count, sides=2 if promise.positive else 1)
    elif groups is not None:
        raise InputError("--groups is for planning without a table; name the group with --by")
    elif columns.features is not None:
        raise InputError("plan works from a model's scores alone; leave --features out")
    else:
        main = flags.main_role(columns, promise)
        with open_source(tables, reading) as source:
            fitting = Fitting.of(source, main, columns.naming(labelling), promise.reverse)
            if main == "risk":
                result = plan_for_risk(fitting.labelled(), promise.positive, settings)
            else:
                result = plan_for_scores(
                    fitting.scored(settings.wants_classes(promise.per_class)), settings
                )
    if as_json:
        say_json(asdict(result))
    else:
        say(*str(result).split("\n"))
