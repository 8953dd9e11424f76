"""The certificate that `Lipschitz` makes: pruned cones, and what can be read from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import Explanation, FeatureCertificate, Header, Schema
from surefloor.certificate.base import floor_text, warn_of_bad_values
from surefloor.certificate.decisions import TargetLike
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Bools, Features, Floats
from surefloor.data.labels import Labels
from surefloor.errors import counted
from surefloor.methods.lipschitz.cones import Cones
from surefloor.methods.lipschitz.metric import TOO_FAR, Constant, Metric
from surefloor.methods.lipschitz.scales import SCALES, Scale
from surefloor.methods.lipschitz.search import Blocks
from surefloor.support.kernels import in_threads
from surefloor.support.progress import progress

_CHUNK_ROWS, _CHUNK_VALUES = 2**17, 2**21


@dataclass(frozen=True)
class LipschitzExplanation(Explanation):
    """The cell that gives a floor. The floor is `agreeing / rows` less both losses.

    Attributes
    ----------
    rows, agreeing
        How many labelled rows the cell holds, and how many of them have the label. Both are 0
        if the fit proved nothing about the label.
    distance
        Their root mean square distance from the query. With a constant for each feature, each
        difference is first multiplied by its constant.
    sampling_loss, distance_loss
        How much of the agreeing share was given up for chance, and then for that distance.
    """

    rows: int
    agreeing: int
    distance: float
    sampling_loss: float
    distance_loss: float


@dataclass(frozen=True, eq=False, repr=False)
class LipschitzCertificate(FeatureCertificate):
    """Floors under `Lipschitz`. It holds the means, spreads and counts of cells, not the rows.

    Attributes
    ----------
    smallest_constant
        The labelled rows refute every constant below this. It is only a lower bound: the true
        constant may be far larger, so it is never a safe choice. With a constant for each
        feature, it is a multiple of those constants.
    """

    _kind: ClassVar[str] = "lipschitz"
    smallest_constant: float
    _metric: Metric
    _scale: Scale
    _cones: Cones
    _active: Bools  # the cones that can give a floor at the stated constant
    _n_jobs: int | None = None

    @property
    def constant(self) -> Constant:
        """The constant as stated: one number, or one for each feature in the fit's order."""
        return self._metric.constant

    @property
    def scale(self) -> str:
        return self._scale.name

    def breakdown(self, new: Any, *, predictions: Any = None, target: TargetLike = None) -> Floats:
        """The largest constant at which each row would still be accepted, shape (n,).

        It is 0 where no constant would do. With a constant for each feature, it is a multiple of
        those constants. It is never overstated, but may be understated beyond four times the
        stated constant or below a quarter of it, for which the certificate keeps fewer cones.
        """
        targets = self._targets(target)
        points = self._schema.features(new)
        assessment = self._assess(self._query(points, predictions))
        warn_of_bad_values(assessment.reasons)
        classes = self._schema.classes
        levels = np.broadcast_to(
            targets.for_rows(Labels(classes, np.arange(len(classes)))), len(classes)
        )
        assert assessment.target_classes is not None
        chosen = np.where(assessment.reasons, -1, assessment.target_classes.codes)

        slopes = np.zeros(len(chosen))

        def fill(rows: slice) -> None:
            for label, cones in self._cones.by_class():
                if len(mine := rows.start + np.flatnonzero(chosen[rows] == label)):
                    blocks = Blocks.of(self._metric.place(points.values[mine]))
                    slopes[mine] = cones.breakdown(blocks, self._scale, levels[label])

        self._in_chunks(fill, len(chosen))
        with np.errstate(over="ignore"):
            return slopes * self._metric.unit

    def _floors_if(self, factor: float, features: Floats) -> Floats:
        """The (n, classes) floors of finite rows, had the constant been `factor` times as large.

        They equal those of a fit with that constant for factors from 1/4 to 4, and are at most
        those otherwise. The report draws its sensitivity to the constant from them.
        """
        by_class = tuple(self._cones.by_class())
        return self._floors_from(by_class, factor * self._metric.slope, features)

    @cached_property
    def _active_by_class(self) -> tuple[tuple[int, Cones], ...]:
        return tuple(self._cones[self._active].by_class())

    def _floors_at(self, points: Features) -> Floats:
        return self._floors_from(self._active_by_class, self._metric.slope, points.values)

    def _floors_from(
        self, by_class: tuple[tuple[int, Cones], ...], slope: float, features: Floats
    ) -> Floats:
        table = np.zeros((len(features), len(self._schema.classes)))

        def fill(rows: slice) -> None:
            blocks = Blocks.of(self._metric.place(features[rows]))
            for label, cones in by_class:
                reached, floors = cones.floors(blocks, self._scale, slope)
                table[rows.start + reached, label] = floors

        self._in_chunks(fill, len(features))
        return table

    def _in_chunks(self, fill: Callable[[slice], None], rows: int) -> None:
        step = max(min(_CHUNK_ROWS, _CHUNK_VALUES // self._schema.width), 1)
        chunks = [slice(start, start + step) for start in range(0, rows, step)]
        with progress("Scoring", len(chunks)) as advance:
            for _ in in_threads(fill, chunks, self._n_jobs):
                advance(1)

    def _explain_at(self, point: Features, label: int, floor: float) -> LipschitzExplanation:
        name, placed = self._schema.classes[label], self._metric.place(point.values)
        cones = self._cones[(self._cones.label == label) & (self._active | (floor == 0))]
        cone = cones.highest(Blocks.of(placed), self._scale, self._metric.slope, -np.inf)[1][0]
        opening = f"Floor {floor_text(floor)} for {name!r}"
        if cone < 0:
            text = f"{opening}: no cell of the labelled rows holds enough of that label."
            return LipschitzExplanation(floor, name, text, 0, 0, 0.0, 0.0, 0.0)
        cell = cones.cells[cones.cell[[cone]]]
        rows, agreeing, bound = (
            int(cell.rows[0]),
            int(cones.agreeing[cone]),
            float(cones.bound[cone]),
        )
        distance = float(cell.distances(placed)[0])
        distance = distance / self._metric.unit if distance < TOO_FAR else np.inf
        sampling_loss, distance_loss = agreeing / rows - bound, bound - floor
        text = (
            f"{opening}: the best evidence is a cell of {counted(rows, 'labelled row')}, "
            f"{distance:.4g} away (root mean square), of which {agreeing:,} agree. Their share of "
            f"{agreeing / rows:.4f} loses {sampling_loss:.4f} to sampling and "
            f"{distance_loss:.4f} to distance."
        )
        return LipschitzExplanation(
            floor, name, text, rows, agreeing, distance, sampling_loss, distance_loss
        )

    def _facts(self) -> dict[str, Any]:
        each = isinstance(self.constant, tuple)
        return super()._facts() | {
            "constant": self.constant,
            "scale": self.scale,
            "smallest_constant": self.smallest_constant,
            "smallest_constant_caveat": ("a multiple of the stated constants, and " * each)
            + "only a lower bound: the true constant may be far larger",
            "cones": len(self._cones),
        }

    def _contents(self) -> dict[str, Any]:
        each = isinstance(self.constant, tuple)
        return {
            "schema": self._schema.contents(),
            "constant": None if each else self.constant,
            "feature_constants": np.array(self.constant) if each else None,
            "scale": self.scale,
            "smallest_constant": self.smallest_constant,
            "origin": self._metric.origin,
            "cones": self._cones.contents() | {"active": self._active},
        }

    @classmethod
    def _read(cls, header: Header, file: Contents) -> Self:
        schema = Schema.read(file.section("schema"))
        file.require(file.has("constant") != file.has("feature_constants"), "constant")
        constant = (
            file.number("constant", 0)
            if file.has("constant")
            else tuple(file.floats("feature_constants", schema.width, low=0).tolist())
        )
        file.require(file.text("scale") in SCALES, "scale")
        file.require(header.guarantee.delta > 0, "delta")
        part = file.section("cones")
        cones = Cones.read(part, header.guarantee.rows, schema.width, len(schema.classes))
        return cls(
            header,
            schema,
            file.number("smallest_constant", 0),
            Metric(constant, file.floats("origin", schema.width)),
            SCALES[file.text("scale")],
            cones,
            part.ints("active", len(cones), high=1).astype(bool),
        )
