"""`surefloor compare`."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from surefloor.certificate import Settings, fit_of
from surefloor.cli import flags
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_source
from surefloor.columns.fitting import Fitting
from surefloor.data.files import protect_inputs, replacing, require_writable
from surefloor.data.rows import gather
from surefloor.errors import InputError
from surefloor.scores.models.models import ModelRows, naming
from surefloor.scores.models.result import Comparison, judge

_MODEL = re.compile(r"(\w[\w.+ -]{0,99})=([^,]+),([^,]+)")


def compare(
    *tables: flags.Tables, model: tuple[str, ...], out: flags.Output, cascade: bool = False,
    label: str | None = None, target: str = "0.95", delta: float = 0.05,
    by: tuple[str, ...] | None = None, unit: str | None = None, cost: str | None = None,
    chart: str | None = None, seed: int = 0, as_json: flags.AsJson = False,
    joining: flags.Joining = flags.Joining(), labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:  # fmt: skip
    """Certify several models on the same rows, to choose one or to chain them.

    Example: surefloor compare heldout.csv --model small=conf1,ok1 --model large=conf2,ok2 -o models

    Parameters
    ----------
    tables
        Files, a folder of Parquet parts, or - for standard input.
    model
        NAME=SCORE,CORRECT: a name and two columns. Repeat it for each model.
    out
        The folder for the certificates, NAME.sfc.
    cascade
        Chain the models in their order: each gets the rows that those before it passed on.
    label
        The true label. A model's second column is then its prediction.
    target
        The floor needed to accept a row.
    delta
        The maximum chance that any floor of any model is too high.
    by
        A column of groups. Each group gets its own floors. Can be repeated.
    unit
        A column that links dependent rows, such as a patient id.
    cost
        What one row costs with each model, and with a person: small=0.1,large=2,review=50.
    chart
        A picture of the result to write, as a PNG file.
    seed
        The seed of all random choices.
    """
    settings = Settings.checked(delta, flags.parse_target(target), seed)
    costs = None if cost is None else flags.parse_named_numbers(cost, "--cost")
    named = _parsed(model, flags.Columns(label=label, by=by, unit=unit))
    paths = {name: Path(out, f"{name}.sfc") for name in named}
    if labelling.drop_unscored:
        raise InputError(
            "--drop-unscored would give the models different rows. Give a row with no answer the "
            "lowest score, and count it as wrong"
        )
    if out == "-" or Path(out).is_file() or not Path(out).absolute().parent.is_dir():
        raise InputError(f"cannot write to {out}; name a folder, or a new one in an existing one")
    if chart is not None:
        if not chart.lower().endswith(".png"):
            raise InputError(f"--chart {chart} must be a file name that ends in .png")
        require_writable(chart)
    for path in [*paths.values(), *([Path(chart)] if chart else [])]:
        protect_inputs(path, [*tables, *joining.paths])

    models = []
    with open_source(tables, reading, joining=joining) as source:
        for name, columns in named.items():
            with naming(name):
                fitting = Fitting.of(source, "score", columns.naming(labelling), False)
                own = fitting.checked(settings)
                intake, roles = fitting.intake(own, False, None), fitting.layout.columns
                models.append(
                    ModelRows(name, intake.claim, gather(intake.rows), own, (*roles.items(),))
                )
        source.notes[:] = dict.fromkeys(source.notes)
    result = judge(models, cascade, costs)
    _save(result, paths, chart)
    if not as_json:
        saved = ", ".join(str(paths[name]) for name in result.certificates)
        return say(*str(result).split("\n"), "", f"Saved {saved}.")
    fields = {key: getattr(result, key) for key in ("best", "accepted", "cost", "refuted", "notes")}
    fits = {name: certificate_json(fit_of(one)) for name, one in result.certificates.items()}
    return say_json(fields | {"table": result.table.to_dicts(), "certificates": fits})


def _parsed(texts: tuple[str, ...], shared: flags.Columns) -> dict[str, flags.Columns]:
    named: dict[str, flags.Columns] = {}
    for text in texts:
        if not (found := _MODEL.fullmatch(text)):
            raise InputError(
                f"--model {text!r} must look like NAME=SCORE,CORRECT. NAME becomes a file's name, "
                "so use letters, digits, _, - and ."
            )
        name, score, second = found.groups()
        if name.casefold() in map(str.casefold, named):  # as some file systems compare names
            raise InputError(f"--model names {name!r} twice; give each model a name of its own")
        correct, prediction = (second, None) if shared.label is None else (None, second)
        named[name] = replace(shared, score=(score,), correct=correct, prediction=prediction)
    return named


def _save(result: Comparison, paths: dict[str, Path], chart: str | None) -> None:
    # The stages belong together, so no file is replaced until all are written.
    with ExitStack() as drafts:
        if chart is not None:
            from matplotlib.figure import Figure

            from surefloor.report.charts.comparison import size

            figure = Figure(size(result.table), layout="constrained")
            result.plot(figure.subplots())
            figure.savefig(drafts.enter_context(replacing(chart)), format="png", dpi=150)
        for name, path in paths.items():
            path.parent.mkdir(exist_ok=True)
            if name in result.certificates:
                draft = drafts.enter_context(replacing(path))
                draft.write_bytes(fit_of(result.certificates[name]).saved())
            elif path.exists():
                notify(f"{path} is from an earlier run; do not use it with these", kind="warning")
