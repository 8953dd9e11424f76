"""The certificate that `start` returns, as users see it."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from surefloor.certificate import Certificate, LabelCertificate, as_certificate
from surefloor.data.arrays import Floats, Ints, Numbers, as_count
from surefloor.data.batches import in_memory
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column, Label, as_labels
from surefloor.errors import AssumptionRefuted, InputError, warn
from surefloor.scores.campaign import choosing
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.learning import learn
from surefloor.scores.campaign.ledger import Ledger
from surefloor.scores.campaign.picking import Candidates
from surefloor.scores.campaign.returns import Returned
from surefloor.scores.intake.outcomes import read_y


class SequentialCertificate(Certificate):
    """A certificate that chooses rows to label, and stays valid however often it is updated."""

    _fit: SequentialFit

    def pick(
        self,
        pool: Numbers,
        *,
        n: int | None = None,
        ids: Column | None = None,
        predictions: Column | None = None,
        by: Column | None = None,
        unit: Column | None = None,
    ) -> Ints:
        """The rows of a pool to label next. It changes nothing, so asking again gives the same.

        Parameters
        ----------
        pool
            Scores or outputs, with `predictions`, `by` and `unit` as at the start. With a budget,
            give the pool of the start, or a larger one. Of the rows that `update` has seen, only
            those that the labeller skipped are picked once more.
        n
            How many rows. With a budget it may be left out, and can only shorten a round.
        ids
            A number or a text for each row, as `update` will get it. By default, its position.

        Returns
        -------
        ndarray of int
            Positions in `pool`, in random order, so a labeller may stop anywhere. With no `n`, it
            is empty once the budget is spent or nothing is left to gain.

        Raises
        ------
        InputError
            As `floor` does, with neither a budget nor `n`, and if two chosen rows share an id.

        Examples
        --------
        >>> import surefloor as sf
        >>> pool = np.linspace(0, 1, 5000)
        >>> len(sf.start(pool, budget=1000).pick(pool))
        150
        """
        fit = self._fit
        given = ids is not None
        fit.check_units(unit is not None)
        query = fit.ungated.query(pool, predictions, by)
        score = fit.reader.read(query.new, query.predictions)[0]
        hashes = id_hashes(ids if given else np.arange(len(score)), "ids")
        if n is None:
            _require_same_ids(fit.ledger.labelled, score, hashes, given)
        count = None if n is None else as_count(n, "n")
        by_position = not given and bool(np.isin(fit.labelled_ids, hashes).any())
        return choosing.pick(fit, in_memory(Candidates(query, hashes, 0, unit)), count, by_position)

    def update(
        self,
        new: Numbers,
        y: Column | None = None,
        *,
        ids: Column,
        correct: Column | None = None,
        predictions: Column | None = None,
        by: Column | None = None,
        unit: Column | None = None,
        new_classes: Sequence[Label] = (),
    ) -> "SequentialCertificate":
        """A new certificate that has these labels too. A floor falls only if they speak against it.

        The rows need not be those that `pick` chose. Which rows are given, and when, may depend on
        scores, groups and earlier labels, but never on a row's own label. Always go on from the
        newest certificate: dropping an update that disappoints voids the promise.

        Parameters
        ----------
        new
            The rows' scores or outputs, with `predictions`, `by` and `unit` as at the start.
        y, correct
            Give one. `correct` says whether each prediction was right. `y` holds the true labels,
            or for a plain score the same as `correct`. None or NaN leaves a row empty. An empty row
            counts as wrong until it is labelled, unless no labelled row comes after it.
        ids
            A number or a text that names each row for good. A row that was counted is skipped,
            but counts as wrong from then on if its label has changed. Only hashes of ids are kept.
        new_classes
            True labels that the model never predicts, but that look like a mistyped class.

        Returns
        -------
        SequentialCertificate

        Raises
        ------
        InputError
            For a bad argument, or a missing or non-finite value in a labelled row, or a label that
            looks mistyped.
        AssumptionRefuted
            If the labels so far contradict the assumption. Its `certificate` has the labels and
            accepts nothing.

        Examples
        --------
        >>> import surefloor as sf
        >>> cert = sf.start([0.8, 0.9], target=0.9)
        >>> cert.update([0.9] * 100, [True] * 100, ids=range(100)).accept([0.8, 0.9])
        array([False,  True])
        """
        fit = self._fit
        if y is None and correct is None:
            raise InputError("give each row's outcome as y or as correct=")
        fit.check_units(unit is not None)
        query = fit.ungated.query(new, predictions, by)
        y, correct = read_y(fit, fit.about_hits(query), y, correct)
        rows = fit.place(query, id_hashes(ids, "ids"), unit)
        returned = Returned(rows, truth=y, correct=correct, line=np.arange(len(rows.ids)))
        confirmed = as_labels(new_classes, "new_classes").values
        updated, change = learn(fit, [returned], confirmed)
        warn(*change.warnings)
        if updated.refutation:
            raise AssumptionRefuted(updated.refutation, certificate=as_certificate(updated))
        return cast("SequentialCertificate", as_certificate(updated))


class SequentialLabelCertificate(SequentialCertificate, LabelCertificate):
    """A campaign on a risk score, which has `predict` and `class_floors` too."""


def _require_same_ids(labelled: Ledger, score: Floats, ids: Hashes, given: bool) -> None:
    """If `pick` cannot recognise the labelled rows of its pool, it asks for them for ever."""
    lost = ~np.isin(labelled.ids, ids)
    if 2 * lost.sum() <= len(lost) or not np.isin(labelled.score[lost], score).all():
        return
    if not given or np.isin(labelled.ids, id_hashes(np.arange(len(ids)), "ids")).all():
        raise InputError(
            "the labelled rows are in this pool, but `update` got different ids for them, so they "
            "would be picked again and again. Give `pick` and `update` the same ids=; without any, "
            "`pick` uses positions"
        )


@as_certificate.register
def _as_certificate(fit: SequentialFit) -> Certificate:
    return SequentialLabelCertificate(fit) if fit.all_labels else SequentialCertificate(fit)
