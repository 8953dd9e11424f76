"""The flags that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from surefloor.binding.fitting import SCORE_ROLES
from surefloor.binding.layout import Naming
from surefloor.certificate import Settings, TargetLike
from surefloor.data.labels import typed
from surefloor.errors import InputError, SurefloorError


def _no_flags(_: object, paths: str | tuple[str, ...]) -> None:
    # Allowing - for standard input would let a mistyped flag pass for a file.
    for path in (paths,) if isinstance(paths, str) else paths:
        if path.startswith("-") and path != "-":
            # Not InputError: the parser would take that ValueError for its own.
            raise SurefloorError(f"{path} is not a flag of this command; --help lists them")


Tables = Annotated[str, Parameter(name="TABLE", allow_leading_hyphen=True, validator=_no_flags)]
Output = Annotated[
    str, Parameter(name=["--out", "-o"], alias="--output", allow_leading_hyphen=True)
]
AsJson = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
ModelId = Annotated[
    str | None, Parameter(help="The model behind these rows; it must be the certificate's.")
]
TargetOverride = Annotated[
    str | None, Parameter(help="Overrides the certificate's target: 0.99, or a=0.99,b=0.9.")
]


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(frozen=True)
class Columns:
    """Which columns hold what.

    Parameters
    ----------
    label
        The true label.
    score
        The model's confidence in its prediction.
    prediction
        The label that the model returned.
    proba
        Probabilities: the columns PREFIX<class>, or one list column.
    logits
        Logits: the columns PREFIX<class>, or one list column.
    classes
        The class of each place in that list column, as a,b,c.
    risk
        A binary risk score, which rises with the chance of the positive label.
    features
        Numeric columns, as A,B or patterns such as emb_*, or one list column.
    by
        A group. Each gets floors of its own.
    """

    label: str | None = None
    score: str | None = None
    prediction: str | None = None
    proba: str | None = None
    logits: str | None = None
    classes: str | None = None
    risk: str | None = None
    features: str | None = None
    by: str | None = None

    def naming(self, labelling: "Labelling | None" = None) -> Naming:
        roles = {role: text for role, text in asdict(self).items() if text is not None}
        classes = typed(roles.pop("classes").split(",")) if "classes" in roles else None
        return Naming(roles, classes, **asdict(labelling or Labelling()))


@Parameter(name="*", group=Group("Reading tables (each flag overrides a guess)", sort_key=3))
@dataclass(frozen=True)
class Reading:
    """How to read the tables.

    Parameters
    ----------
    format
        csv, tsv, parquet, jsonl or xlsx.
    sep
        The separator: one character, tab or space.
    encoding
        Such as utf-8, utf-16 or cp1252.
    quote
        The quote character, or none.
    decimal
        The decimal mark: . or ,
    thousands
        The thousands separator, or none.
    header
        Whether the columns have names. Without, they are 1, 2, ...
    skip_rows
        How many lines stand above the header.
    sheet
        The xlsx sheet, by name or counted from 1.
    """

    format: str | None = None
    sep: str | None = None
    encoding: str | None = None
    quote: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    skip_rows: int | None = None
    sheet: str | None = None


@Parameter(name="*", group=Group("Labels", sort_key=2))
@dataclass(frozen=True)
class Labelling:
    """How to read the true labels.

    Parameters
    ----------
    drop_unlabeled
        Skip rows with no label. Safe only if a missing label says nothing about the true one.
    spellings
        Whether spellings such as 1 and 1.0 within one column are one class.
    """

    drop_unlabeled: bool = False
    spellings: Literal["auto", "merge", "distinct"] = "auto"


@Parameter(name="*", group=Group("Dask", sort_key=4))
@dataclass(frozen=True)
class Cluster:
    """Where to run.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler whose workers see the same files.
    workers
        Start this many Dask workers on this machine.
    """

    scheduler: str | None = None
    workers: int | None = None

    def __bool__(self) -> bool:
        return self.scheduler is not None or self.workers is not None


@Parameter(name="*", group=Group("The promise", sort_key=0))
@dataclass(frozen=True)
class Promise:
    """What to prove.

    Parameters
    ----------
    target
        The floor needed to accept a row: 0.99, one a class as legit=0.999,fraud=0.9, or none.
    delta
        The chance, over the labelled rows and the seed, that any floor is too high.
    per_class
        Give each predicted class floors of its own.
    positive
        The label that a high --risk points to, or the one inside a --realizable shape.
    reverse
        A lower --score means surer, as with an uncertainty.
    seed
        The seed of all random choices.
    """

    target: str = "0.95"
    delta: float = 0.05
    per_class: bool = False
    positive: str | None = None
    reverse: bool = False
    seed: int = 0

    def settings(self, n_jobs: int | None = None) -> Settings:
        return Settings.checked(self.delta, parse_target(self.target), self.seed, n_jobs)


def main_role(columns: Columns, promise: Promise) -> str:
    """Which kind of fit the flags ask for."""
    given = [
        role for role in (*SCORE_ROLES, "risk", "features") if getattr(columns, role) is not None
    ]
    if given[1:] == ["features"] and given[0] in SCORE_ROLES:
        given.pop()
    if len(given) != 1:
        raise InputError(
            "give exactly one of --score (with --prediction), --proba, --logits, --risk or "
            "--features" + (f", not --{' and --'.join(given)}" if given else "")
        )
    (main,) = given
    if columns.label is None:
        raise InputError("name the column of true labels with --label")
    if main == "score" and columns.prediction is None:
        raise InputError("--score needs --prediction, the column of the model's labels")
    for flag, value, roles in (
        ("--per-class", promise.per_class, SCORE_ROLES),
        ("--reverse", promise.reverse, ("score",)),
        ("--classes", columns.classes, ("proba", "logits")),
        ("--positive", promise.positive, ("risk", "features")),
    ):
        if value and main not in roles:
            raise InputError(f"{flag} goes with --{' or --'.join(roles)}, not --{main}; remove it")
    return main


def parse_target(text: str | None) -> TargetLike:
    if text is None or text.strip().lower() == "none":
        return None
    return parse_named_numbers(text, "--target") if "=" in text else parse_number(text, "--target")


def parse_number(text: str, flag: str) -> float:
    try:
        # Through the text, since 99.9 / 100 is not the number 0.999.
        return float(text.strip().replace("%", "e-2"))
    except ValueError:
        raise InputError(f"{flag} {text!r} is not a number; write it like 0.95") from None


def parse_named_numbers(text: str, flag: str) -> dict[str, float]:
    """Read a=1,b=2. A name may itself hold commas."""
    numbers: dict[str, float] = {}
    name = ""
    for piece in text.split(","):
        start, equals, number = (name + piece).rpartition("=")
        name = "" if equals else f"{name}{piece},"
        if equals and start.strip() not in numbers:
            numbers[start.strip()] = parse_number(number, flag)
        elif equals:
            raise InputError(f"{flag} names {start.strip()!r} twice; give it once")
    if name:
        raise InputError(f"{flag} {text!r} must look like a=0.99,b=0.9")
    return numbers
