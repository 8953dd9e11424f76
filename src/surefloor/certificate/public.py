"""The certificate as users see it: floors, decisions, explanations and saving."""

from dataclasses import dataclass, replace
from functools import singledispatch
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefloor.certificate.assessment import MEANINGS, Explanation, Reason, Reasons
from surefloor.certificate.campaign import CampaignView, protect_labels
from surefloor.certificate.decisions import Decisions, Policy, Totals, bad_values
from surefloor.certificate.fit import Fit
from surefloor.certificate.inputs import Query
from surefloor.certificate.promise import Guarantee
from surefloor.certificate.summary import notices, overview
from surefloor.certificate.targets import TargetLike
from surefloor.data.arrays import Bools, Floats, Numbers, one_row
from surefloor.data.batches import take
from surefloor.data.display import Block, Displayed, TextTable
from surefloor.data.files import PathLike, replacing
from surefloor.data.labels import Column, Label, label_array
from surefloor.errors import InputError, row_number, warn

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Displayed):
    """Floors for new rows, and the sentence that they guarantee.

    A certificate is immutable, and safe to share between threads. Its methods take the new rows
    (scores, a matrix or features, as at the fit), and then whichever of these the fit had:

    predictions
        The label that the model returned for each row.
    by
        Each row's group.
    features
        Each row's features, if the fit had them.
    context
        A table with the columns that the certificate's weak segments name.
    unit
        Each row's unit, after `whole=True`. Give all the rows of a unit in one call.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> cert.floor([0.8, 0.9]), cert.accept([0.8, 0.9])
    (array([0.  , 0.95]), array([False,  True]))
    """

    _fit: Fit

    @property
    def guarantee(self) -> Guarantee:
        """What the floors promise, given what, under which assumption."""
        return self._fit.header.guarantee

    @property
    def target(self) -> float | dict[Label, float] | None:
        """The floor that a row must reach to be accepted."""
        return self._fit.header.targets.plain

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit warned about."""
        return self._fit.header.notes

    @property
    def model_id(self) -> str | None:
        """The name that `model_id=` (--model-id) gave the model."""
        return self._fit.header.model_id

    @property
    def classes(self) -> NDArray[Any] | None:
        """The known labels, in column order for a matrix and otherwise sorted; or None."""
        return label_array(self._fit.classes) if self._fit.classes else None

    @property
    def segments(self) -> "pl.DataFrame":
        """The weak segments that `context=` found, whose rows get floor 0. Empty if none.

        `segment` is each one in words. `rows` counts its labelled rows that scored high enough to
        be accepted, and `right` is the share of them that were right. That share is biased low,
        because the search looked for low accuracy. A segment that is not significant among all that
        were searched is set aside as a precaution, and is not listed.
        """
        import polars as pl

        schema = {"segment": str, "rows": int, "right": float}
        return pl.DataFrame(list(self._fit.segments or ()), schema, orient="row")

    def floor(
        self, new: Numbers, *, predictions: Column | None = None, by: Column | None = None,
        features: Numbers | None = None, context: Any = None, unit: Column | None = None,
        check_range: bool = True,
    ) -> Floats:  # fmt: skip
        """A lower bound on the probability that each row's prediction is right.

        Parameters
        ----------
        check_range
            False trusts scores far outside those of the fit, which otherwise get 0.

        Returns
        -------
        ndarray of shape (n,)
            A row with a missing or non-finite value gets 0, with a warning.

        Raises
        ------
        InputError
            If the rows lack something that the fit had, or have another shape.
        """
        query = self._fit.query(new, predictions, by, features, context, unit)
        assessment = self._fit.assess(replace(query, check_range=check_range))
        return checked(assessment.floor, assessment.reasons)

    def ceiling(
        self, new: Numbers, *, predictions: Column | None = None, by: Column | None = None,
        features: Numbers | None = None, context: Any = None, unit: Column | None = None,
    ) -> Floats:  # fmt: skip
        """An upper bound on the probability that `floor` bounds.

        From `certify`, the same guarantee covers it. From a model's score it is a separate
        guarantee, with its own delta.

        Returns
        -------
        ndarray of shape (n,)

        Raises
        ------
        InputError
            As `floor` does.
        """
        return checked(
            *self._fit.ceiling(self._fit.query(new, predictions, by, features, context, unit))
        )

    def accept(
        self, new: Numbers, *, predictions: Column | None = None, by: Column | None = None,
        features: Numbers | None = None, context: Any = None, unit: Column | None = None,
        target: TargetLike = None, check_range: bool = True,
    ) -> Bools:  # fmt: skip
        """Whether each row's floor reaches the target.

        Parameters
        ----------
        target
            Overrides the certificate's target.
        check_range
            False trusts scores far outside those of the fit, which otherwise go to review.

        Returns
        -------
        ndarray of bool, shape (n,)

        Raises
        ------
        InputError
            As `floor` does, and if there is no target.
        """
        query = self._fit.query(new, predictions, by, features, context, unit)
        return self._decide(query, target, check_range).accepted

    def decide(
        self, new: Numbers, *, predictions: Column | None = None, by: Column | None = None,
        features: Numbers | None = None, context: Any = None, unit: Column | None = None,
        target: TargetLike = None, check_range: bool = True,
    ) -> "pl.DataFrame":  # fmt: skip
        """Each row's floor and decision. The arguments and errors are those of `accept`.

        Returns
        -------
        polars.DataFrame
            The columns prediction (where known), floor, decision and reason.

        Examples
        --------
        >>> import surefloor as sf
        >>> sf.certify_scores([0.9] * 100, [True] * 100).decide([0.8]).row(0, named=True)
        {'floor': 0.0, 'decision': 'review', 'reason': 'low floor'}
        """
        query = self._fit.query(new, predictions, by, features, context, unit)
        return self._decide(query, target, check_range).table()

    def explain(
        self, row: Numbers, *, predictions: Column | None = None, by: Column | None = None,
        features: Numbers | None = None, context: Any = None, unit: Column | None = None,
    ) -> Explanation:  # fmt: skip
        """The evidence behind one row's floor, or that of one whole unit.

        Returns
        -------
        Explanation
            Prints as text. Has `floor`, `prediction` and fields that depend on the method.

        Raises
        ------
        InputError
            As `floor` does, and for more than one row.
        """
        features = None if features is None else one_row(features)
        new = one_row(row) if unit is None else row
        query = self._fit.query(new, predictions, by, features, context, unit)
        assessment = self._fit.assess(query)
        if assessment.leads is not None:
            assessment = take(replace(assessment, predictions=None), assessment.leads)
        if len(assessment.floor) != 1:
            noun = "row" if unit is None else "unit"
            raise InputError(f"explain takes one {noun}, not {len(assessment.floor):,}")
        if reason := Reason(assessment.reasons[0]):
            text = f"Floor 0: {MEANINGS[reason]}.{self._fit.cause(query, assessment)}"
            return Explanation(0.0, assessment.prediction_at(0), text)
        return self._fit.explain(assessment)

    def save(self, path: PathLike) -> None:
        """Atomically write a file that `surefloor.load` and the command line can read.

        A certificate under `Lipschitz`, `Grid`, `Margin` or `Realizable` keeps labelled rows or
        points made from them, and one under `Logistic` may. Share its file as you would the data.
        `surefloor show` prints what it holds, after "Privacy:".

        Raises
        ------
        InputError
            If the file cannot be written, or the certificate holds your own code; or if it is a
            campaign's file, and labels would be lost.
        """
        views = self._fit.views(self._fit.header.targets)
        protect_labels(path, *(one.labelled_ids for one in views if isinstance(one, CampaignView)))
        with replacing(path) as draft:
            draft.write_bytes(self._fit.saved())

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            saved = self._fit.saved()
        except InputError:  # it holds the user's own code, which only a pickle can refer to
            return type(self), (self._fit,)
        return resolve_name("surefloor.pickles:restore"), (saved,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.guarantee}>"

    def _blocks(self) -> list[Block]:
        policy = Policy.of(self._fit)
        facts = TextTable(["Fact", "Value"], [] if policy.cutoffs else self._fit.described(), 2, 30)
        return [*overview(policy), facts, *notices(self._fit), str(self.guarantee)]

    def _decide(self, query: Query, target: TargetLike, check_range: bool) -> Decisions:
        decided = Policy.to_accept(self._fit, target, check_range).decide(query)
        warn(*Totals.of(self._fit, decided).notices(self._fit))
        return decided


class LabelCertificate(Certificate):
    """Floors on the probability of each label. `floor` is for `predictions`, else for `predict`."""

    def class_floors(
        self, new: Numbers, *, by: Column | None = None, context: Any = None
    ) -> Floats:
        """A lower bound on the probability of each of `classes`.

        Returns
        -------
        ndarray of shape (n, classes)
        """
        floors = self._fit.class_floors(self._fit.query(new, by=by, context=context))
        return checked(floors.floor, floors.reasons)

    def predict(
        self, new: Numbers, *, by: Column | None = None, context: Any = None
    ) -> NDArray[Any]:
        """The label with the highest floor; the commonest label where all are 0.

        With a target for each class, a label that reaches its own target comes first.

        Returns
        -------
        ndarray of shape (n,)
        """
        rows = self._fit.assess(self._fit.query(new, by=by, context=context))
        checked(rows.floor, rows.reasons)
        assert rows.predictions is not None
        return label_array(self._fit.classes)[rows.predictions.among(self._fit.classes)]


@singledispatch
def as_certificate(fit: Fit) -> Certificate:
    """The fit as users see it. A kind with public members of its own registers its class."""
    return LabelCertificate(fit) if fit.has_class_floors else Certificate(fit)


def fit_of(certificate: object) -> Fit:
    """What a certificate, or a fitted `CertifiedClassifier`, holds."""
    certificate = getattr(certificate, "certificate_", certificate)
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"{certificate!r:.60} is neither a certificate nor a fitted CertifiedClassifier; "
            "surefloor.load opens a file"
        )
    return certificate._fit  # noqa: SLF001


def checked(values: Floats, reasons: Reasons) -> Floats:
    """The values, with a warning if any row was bad."""
    if np.count_nonzero(reasons) and (bad := reasons == np.int8(Reason.BAD_VALUE)).any():
        warn(bad_values(int(bad.sum()), row_number(int(bad.argmax()))))
    return values
