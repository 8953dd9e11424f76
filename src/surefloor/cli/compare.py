"""`surefloor compare`."""

import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefloor.api import load
from surefloor.certificate import Certificate, Settings, Topic, fit_of
from surefloor.cli import flags
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_source
from surefloor.columns.cascade import read_models
from surefloor.data.files import protect_inputs, replacing, require_writable
from surefloor.data.together import all_or_none
from surefloor.errors import InputError
from surefloor.scores.models.result import Result, chained, compared

_MODEL = re.compile(r"(\w[\w.+ -]{0,99})=([^,]+),([^,]+)")
_JSON_FIELDS = ("best", "accepted", "cost", "refuted", "notes")


def compare(
    *tables: flags.Tables,
    model: tuple[str, ...],
    out: flags.Output,
    cascade: bool = False,
    label: str | None = None,
    target: str = "0.95",
    delta: float = 0.05,
    by: tuple[str, ...] | None = None,
    unit: str | None = None,
    per_class: Annotated[bool | None, Parameter(negative="--no-per-class")] = None,
    cost: str | None = None,
    chart: str | None = None,
    seed: int = 0,
    trust_labels: bool = False,
    as_json: flags.AsJson = False,
    joining: flags.Joining = flags.Joining(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Certify several models on the same rows, to choose one or to chain them.

    Example: surefloor compare heldout.csv --model small=conf1,ok1 --model large=conf2,ok2 -o models

    Parameters
    ----------
    tables
        Files, a folder of Parquet parts, or - for standard input.
    model
        NAME=SCORE,CORRECT: a name and two columns. Repeat it for each model.
    out
        The folder for the certificates, NAME.sfc. With --cascade, its one file.
    cascade
        Chain the models in their order: each gets the rows that those before it passed on.
        A later model's cells may be empty where it did not run.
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
    per_class
        With --label, give each predicted class floors of its own. The default does so for two.
    cost
        What one row costs with each model, and with a person: small=0.1,large=2,review=50.
    chart
        A picture of the result to write, as a PNG file.
    seed
        The seed of all random choices.
    trust_labels
        Go on although the labels look copied from a model's answers.
    """
    settings = Settings.checked(
        delta, flags.parse_target(target), seed, vet_labels=not trust_labels
    )
    costs = None if cost is None else flags.parse_named_numbers(cost, "--cost")
    named = _parsed(model, flags.Columns(label=label, by=by, unit=unit))
    if labelling.drop_unscored:
        raise InputError(
            "--drop-unscored would give the models different rows. Give a row with no answer the "
            "lowest score, and count it as wrong. A cascade's later models may have empty cells"
        )
    if per_class and label is None:
        raise InputError("--per-class needs --label, and each model's column of predictions")
    _check_outputs(out, chart, cascade)
    paths = [Path(out)] if cascade else [Path(out, f"{name}.sfc") for name in named]
    for path in [*paths, *map(Path, filter(None, [chart]))]:
        protect_inputs(path, [*tables, *joining.paths])

    with open_source(tables, reading, joining=joining) as source:
        namings = {name: columns.naming(labelling) for name, columns in named.items()}
        models = read_models(source, namings, settings, per_class=per_class, chained=cascade)

    result: Result
    files: dict[Path, Certificate]
    writing: AbstractContextManager[list[Path]]
    if cascade:
        result = chain = chained(models, costs)
        files = {Path(out): chain.certificate}
        described = {"certificate": certificate_json(fit_of(chain.certificate))}
        writing = all_or_none(Path(out).parent) if chart else nullcontext([])
    else:
        result = comparison = compared(models, costs)
        found = comparison.certificates
        files = {Path(out, f"{name}.sfc"): certificate for name, certificate in found.items()}
        described = {
            "certificates": {name: certificate_json(fit_of(found[name])) for name in found}
        }
        Path(out).mkdir(exist_ok=True)
        writing = all_or_none(out, outdated=partial(_of_earlier_runs, Path(out)))
    with writing as removed:
        for path, certificate in files.items():
            certificate.save(path)
        if chart is not None:
            _draw(result, chart)

    notify(*(f"removed {path}, which an earlier comparison wrote" for path in removed))
    if as_json:
        fields = {name: getattr(result, name) for name in _JSON_FIELDS}
        say_json(fields | {"table": result.table.to_dicts()} | described)
    else:
        say(*str(result).split("\n"), "", f"Saved {', '.join(map(str, files))}.")


def _parsed(texts: tuple[str, ...], shared: flags.Columns) -> dict[str, flags.Columns]:
    named: dict[str, flags.Columns] = {}
    for text in texts:
        found = _MODEL.fullmatch(text)
        if not found:
            raise InputError(
                f"--model {text!r} must look like NAME=SCORE,CORRECT. NAME becomes a file's name, "
                "so use letters, digits, _, - and ."
            )
        name, score, second = found.groups()
        if name.casefold() in map(str.casefold, named):  # as some file systems compare names
            raise InputError(f"--model names {name!r} twice; give each model a name of its own")
        if shared.label is None:
            named[name] = replace(shared, score=(score,), correct=second)
        else:
            named[name] = replace(shared, score=(score,), prediction=second)
    return named


def _check_outputs(out: str, chart: str | None, cascade: bool) -> None:
    path = Path(out)
    if cascade and path.is_dir():
        raise InputError(f"a cascade is one file, and {out} is a folder; give -o chain.sfc")
    if cascade:
        require_writable(out)
    elif out == "-" or path.is_file() or not path.absolute().parent.is_dir():
        raise InputError(f"cannot write to {out}; name a folder, or a new one in an existing one")
    if chart is None:
        return
    if not chart.lower().endswith(".png") or Path(chart).resolve() == path.resolve():
        raise InputError(f"--chart {chart} must be a file of its own, whose name ends in .png")
    require_writable(chart)


def _of_earlier_runs(folder: Path) -> Iterator[Path]:
    """The files that this command wrote: from a comparison, and still under their model's name."""
    for path in sorted(folder.glob("*.sfc")):
        try:
            with warnings.catch_warnings(action="ignore"):
                certificate = load(path)
        except InputError:
            continue
        from_here = certificate.guarantee.has(Topic.COMPARISON, Topic.CASCADE)
        if from_here and certificate.model_id == path.stem and not path.is_symlink():
            yield path


def _draw(result: Result, chart: str) -> None:
    from matplotlib.figure import Figure

    from surefloor.report.charts.comparison import size

    figure = Figure(size(result.table), layout="constrained")
    result.plot(figure.subplots())
    with replacing(chart) as draft:
        figure.savefig(draft, format="png", dpi=150)
