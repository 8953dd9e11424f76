"""The flags that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from surefloor.certificate import Settings, TargetLike
from surefloor.certificate.settings import Combine, Shape
from surefloor.cli.reading import Reading as Reading
from surefloor.columns.finder import ColumnError
from surefloor.columns.layout import SCORE_ROLES, Naming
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
    str | None, Parameter(help="The model that scored these rows; must match the fit's.")
]
Sampled = Annotated[
    str | None, Parameter(help="The sampling rate of each true label in these rows: legit=0.1.")
]
TargetOverride = Annotated[
    str | None, Parameter(help="Overrides the certificate's target: 0.99, or a=0.99,b=0.9.")
]


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(frozen=True)
class Columns:
    """Which columns hold what. A dotted name, such as out.score, is a field inside a column.

    Parameters
    ----------
    label
        The true label.
    correct
        Whether the prediction was right, in place of --label. It goes with --score.
    score
        The model's confidence in its prediction. Repeat it for more scores.
    prediction
        The label that the model returned.
    proba
        The columns of class probabilities: a prefix, a pattern such as *_prob, or a,b,c. Or one
        column of lists, maps or sigmoid outputs.
    logits
        The columns of logits, named as for --proba.
    classes
        The class order of --proba or --logits, as a,b,c; or a column that lists each row's classes.
    risk
        A binary risk score, which rises with the chance of the positive label.
    features
        Numeric columns, as A,B or patterns such as emb_*, or one list column.
    embed
        A sentence-transformers model, by its hub name or folder, for a --features column of texts.
    by
        A column of groups. Each group gets its own floors. Can be repeated.
    context
        Columns in which `fit` looks for weak segments, as A,B or patterns such as '*'. Add
        :codes to a name if its numbers are codes, as in age,job:codes.
    unit
        A column that links dependent rows, such as a patient id. One row of each unit is kept.
    """

    label: str | None = None
    correct: str | None = None
    score: tuple[str, ...] | None = None
    prediction: str | None = None
    proba: str | None = None
    logits: str | None = None
    classes: str | None = None
    risk: str | None = None
    features: str | None = None
    embed: str | None = None
    by: tuple[str, ...] | None = None
    unit: str | None = None
    context: str | None = None

    def naming(self, labelling: "Labelling | None" = None, whole: bool = False) -> Naming:
        given = {role: text for role, text in asdict(self).items() if text is not None}
        repeats = {role: text[1:] for role, text in given.items() if isinstance(text, tuple)}
        roles = {role: text[0] if role in repeats else text for role, text in given.items()}
        # There are always two classes or more, so a name alone is a column's.
        listed = "," in roles.get("classes", "")
        classes = typed(roles.pop("classes").split(",")) if listed else None
        embed = roles.pop("embed", None)
        skipping = asdict(labelling or Labelling())
        return Naming(roles, classes, repeats=repeats, embed=embed, whole=whole, **skipping)


_LABELS = Group("Labels", sort_key=2)


@Parameter(name="*", group=_LABELS)
@dataclass(frozen=True)
class Joining:
    """Where the true labels are, if not in the same table.

    Parameters
    ----------
    labels
        A second table, which holds the --label or --correct column.
    id
        The id column that joins the two tables.
    by_position
        Join the two tables row by row, in place of --id. They must be in the same order.
    """

    labels: str | None = None
    id: str | None = None
    by_position: bool = False

    @property
    def paths(self) -> list[str]:
        return [] if self.labels is None else [self.labels]


@Parameter(name="*", group=_LABELS)
@dataclass(frozen=True)
class Labelling:
    """How to read the true labels.

    Parameters
    ----------
    drop_unlabeled
        Skip rows with no label. Safe only if a missing label says nothing about the true one.
    drop_unscored
        Skip rows with no score or no prediction. Such rows get floor 0, so the guarantee holds.
    spellings
        Whether spellings such as 1 and 1.0 within one column are one class.
    """

    drop_unlabeled: bool = False
    drop_unscored: bool = False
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


@Parameter(name="*", group=Group("The promise", sort_key=0.5))
@dataclass(frozen=True)
class Promise:
    """What to prove.

    Parameters
    ----------
    target
        The floor needed to accept a row: 0.99, or per class as legit=0.999,fraud=0.9, or none.
    delta
        The maximum chance, over the labelled rows and the seed, that any floor is too high.
    per_class
        Give each predicted class floors of its own. The default does so for two classes.
    positive
        The positive class, for --risk, --logistic and --realizable.
    reverse
        A lower --score means more confident, as with an uncertainty.
    meaning
        What --correct means, such as "the label is in the top 3". The guarantee names it.
    whole
        Certify each --unit as a whole, such as a document: it is right only if all its rows are.
        A field that the model missed is a wrong row with no score.
    max_miss
        The most of a true class that may be accepted with another label, as fraud=0.1.
    sampled
        The sampling rate of each true label, as legit=0.1. Other labels have rate 1.
    shape
        unimodal assumes only that accuracy has one peak along the score.
    combine
        additive assumes that each --by column shifts the log-odds, and so shares their evidence.
    seed
        The seed of all random choices.
    """

    target: str = "0.95"
    delta: float = 0.05
    per_class: Annotated[bool | None, Parameter(negative="--no-per-class")] = None
    positive: str | None = None
    reverse: bool = False
    meaning: str | None = None
    whole: bool = False
    max_miss: str | None = None
    sampled: str | None = None
    shape: Shape = "monotone"
    combine: Combine = "cells"
    seed: int = 0

    def settings(self, n_jobs: int | None = None, vet_labels: bool = False) -> Settings:
        max_miss = None
        if self.max_miss is not None:
            max_miss = parse_named_numbers(self.max_miss, "--max-miss")
        return Settings.checked(
            self.delta,
            parse_target(self.target),
            self.seed,
            n_jobs,
            meaning=self.meaning,
            whole=self.whole,
            max_miss=max_miss,
            sampled=parse_rates(self.sampled),
            shape=self.shape,
            combine=self.combine,
            vet_labels=vet_labels,
        )


def main_role(columns: Columns, promise: Promise, labelled: bool = True) -> str:
    """Which kind of fit the flags ask for. Rows that are not `labelled` yet need no outcome."""
    given = [
        role for role in (*SCORE_ROLES, "risk", "features") if getattr(columns, role) is not None
    ]
    if given[1:] == ["features"] and given[0] in SCORE_ROLES:
        given.pop()
    if len(given) != 1:
        raise (InputError if given else ColumnError)(
            "give exactly one of --score (with --prediction), --proba, --logits, --risk or "
            "--features" + (f", not --{' and --'.join(given)}" if given else "")
        )
    (main,) = given
    if columns.label is not None and columns.correct is not None:
        raise InputError("give either --label or --correct")
    if labelled and columns.label is None and columns.correct is None:
        raise ColumnError(
            "name the column of true labels with --label, or the one that says which predictions "
            "were right with --correct"
        )
    if labelled and main == "score" and columns.correct is None and columns.prediction is None:
        raise ColumnError("--score needs --prediction, the column of the model's labels")
    # A pool has no labels, so --classes also names the two of a risk score.
    with_classes = ("proba", "logits") if labelled else ("proba", "logits", "risk")
    for flag, value, roles in (
        ("--correct", columns.correct, ("score",)),
        ("--per-class", promise.per_class, SCORE_ROLES),
        ("--no-per-class", promise.per_class is False, SCORE_ROLES),
        ("--reverse", promise.reverse, ("score",)),
        ("--classes", columns.classes, with_classes),
        ("--positive", promise.positive, ("risk", "features")),
    ):
        if value and main not in roles:
            raise InputError(f"{flag} goes with --{' or --'.join(roles)}, not --{main}; remove it")
    if columns.context is not None and not labelled:
        raise InputError(
            "--context needs labels for the highest scores, which `pick` rarely chooses; label a "
            "random sample and use `fit`, or give the suspect column as --by"
        )
    if promise.meaning is not None and columns.label is not None:
        raise InputError("--meaning describes the --correct column; use that, not --label")
    if promise.per_class and main == "score" and columns.prediction is None:
        raise InputError("--per-class needs --prediction, the column of the model's labels")
    return main


def parse_target(text: str | None) -> TargetLike:
    if text is None or text.strip().lower() == "none":
        return None
    return parse_named_numbers(text, "--target") if "=" in text else parse_number(text, "--target")


def parse_rates(text: str | None) -> dict[str, float] | None:
    return None if text is None else parse_named_numbers(text, "--sampled")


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
