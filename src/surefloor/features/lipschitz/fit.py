"""The certificate that `Lipschitz` makes: pruned cones, and what can be read from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from surefloor import certificate
from surefloor.certificate.promise import floor_text
from surefloor.certificate.public import checked
from surefloor.certificate.targets import TargetLike, Targets
from surefloor.certificate.views import MapView, SensitivityView
from surefloor.data.arrays import Bools, Features, Floats, Numbers, finite_rows
from surefloor.data.kernels import in_threads
from surefloor.data.labels import Column
from surefloor.data.progress import progress
from surefloor.errors import counted
from surefloor.features.lipschitz.cells import SMALLEST_CELL
from surefloor.features.lipschitz.cones import Cones
from surefloor.features.lipschitz.metric import TOO_FAR, Metric
from surefloor.features.lipschitz.scales import SCALES, Scale
from surefloor.features.lipschitz.search import Blocks

_CHUNK_ROWS = 2**17
_CHUNK_VALUES = 2**21


@dataclass(frozen=True)
class LipschitzExplanation(certificate.Explanation):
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


class LipschitzCertificate(certificate.LabelCertificate):
    """Floors under `Lipschitz`.

    It holds the means, spreads and counts of cells. Single rows can sometimes be worked out from
    them, so protect it as you protect the labelled rows.

    Attributes
    ----------
    constant, scale
        As stated. The constant is one number, or one for each feature in the fit's order.
    smallest_constant
        The labelled rows refute every constant below this. It is only a lower bound: the true
        constant may be far larger, so it is never a safe choice. With a constant for each
        feature, it is a multiple of those constants.
    """

    _fit: "LipschitzFit"
    constant = property(attrgetter("_fit.metric.constant"))
    scale = property(attrgetter("_fit.scale.name"))
    smallest_constant = property(attrgetter("_fit.smallest_constant"))

    def breakdown(
        self, new: Numbers, *, predictions: Column | None = None, target: TargetLike = None
    ) -> Floats:
        """The largest constant at which each row would still be accepted, shape (n,).

        It is 0 where no constant would do. With a constant for each feature, it is a multiple of
        those constants. It is never overstated, but may be understated beyond four times the
        stated constant or below a quarter of it, for which the certificate keeps fewer cones.
        """
        targets = certificate.Policy.to_accept(self._fit, target).targets
        rows = self._fit.assess(self._fit.query(new, predictions))
        return checked(self._fit.breakdown(rows, targets), rows.reasons)


@dataclass(frozen=True, eq=False, repr=False)
class LipschitzFit(certificate.FeatureFit):
    kind: ClassVar[str] = "lipschitz"
    smallest_constant: float
    metric: Metric
    scale: Scale
    cones: Cones
    active: Bools  # the cones that can give a floor at the stated constant
    n_jobs: int | None = None

    def breakdown(self, assessed: certificate.Assessment, targets: Targets) -> Floats:
        assert assessed.values is not None and assessed.target_classes is not None
        points = assessed.values
        levels = targets.for_labels(self.classes)
        chosen = np.where(assessed.reasons, -1, assessed.target_classes.codes)
        slopes = np.zeros(len(chosen))

        def fill(rows: slice) -> None:
            for label, cones in self.cones.by_class():
                of_label = rows.start + np.flatnonzero(chosen[rows] == label)
                if len(of_label):
                    blocks = Blocks.of(self.metric.place(points.values[of_label]))
                    slopes[of_label] = cones.breakdown(blocks, self.scale, levels[label] or 1.0)

        self._in_chunks(fill, len(chosen))
        with np.errstate(over="ignore"):
            return slopes * self.metric.unit

    def floors_if(self, factor: float, features: Floats) -> Floats:
        """The (n, classes) floors of finite rows, had the constant been `factor` times as large.

        They equal those of a fit with that constant for factors from 1/4 to 4, and are at most
        those otherwise. The report draws its sensitivity to the constant from them.
        """
        by_class = tuple(self.cones.by_class())
        return self._floors_from(by_class, factor * self.metric.slope, features)

    @cached_property
    def _active_by_class(self) -> tuple[tuple[int, Cones], ...]:
        return tuple(self.cones[self.active].by_class())

    def floors_at(self, points: Features) -> Floats:
        return self._floors_from(self._active_by_class, self.metric.slope, points.values)

    def _floors_from(
        self, by_class: tuple[tuple[int, Cones], ...], slope: float, features: Floats
    ) -> Floats:
        table = np.zeros((len(features), len(self.schema.classes)))

        def fill(rows: slice) -> None:
            blocks = Blocks.of(self.metric.place(features[rows]))
            for label, cones in by_class:
                reached, floors = cones.floors(blocks, self.scale, slope)
                table[rows.start + reached, label] = floors

        self._in_chunks(fill, len(features))
        return table

    def _in_chunks(self, fill: Callable[[slice], None], rows: int) -> None:
        step = max(min(_CHUNK_ROWS, _CHUNK_VALUES // self.schema.width), 1)
        chunks = [slice(start, start + step) for start in range(0, rows, step)]
        with progress("Scoring", len(chunks)) as advance:
            for _ in in_threads(fill, chunks, self.n_jobs):
                advance(1)

    def explain_at(self, point: Features, label: int, floor: float) -> LipschitzExplanation:
        name = self.schema.classes[label]
        placed = self.metric.place(point.values)

        # Where the floor is 0, a cone that gives no floor anywhere may still be the best evidence.
        cones = self.cones[(self.cones.label == label) & (self.active | (floor == 0))]
        _, winners = cones.highest(Blocks.of(placed), self.scale, self.metric.slope, ground=-np.inf)
        cone = winners[0]

        opening = f"Floor {floor_text(floor)} for {name!r}"
        if cone < 0:
            text = f"{opening}: no cell of the labelled rows holds enough of that label."
            return LipschitzExplanation(
                floor=floor,
                prediction=name,
                text=text,
                rows=0,
                agreeing=0,
                distance=0.0,
                sampling_loss=0.0,
                distance_loss=0.0,
            )

        cell = cones.cells[cones.cell[[cone]]]
        rows = int(cell.rows[0])
        agreeing = int(cones.agreeing[cone])
        bound = float(cones.bound[cone])
        distance = float(cell.distances(placed)[0])
        distance = distance / self.metric.unit if distance < TOO_FAR else np.inf

        sampling_loss = agreeing / rows - bound
        distance_loss = bound - floor
        text = (
            f"{opening}: the best evidence is a cell of {counted(rows, 'labelled row')}, "
            f"{distance:.4g} away (root mean square), of which {agreeing:,} agree. Their share of "
            f"{agreeing / rows:.4f} loses {sampling_loss:.4f} to sampling and "
            f"{distance_loss:.4f} to distance."
        )
        return LipschitzExplanation(
            floor=floor,
            prediction=name,
            text=text,
            rows=rows,
            agreeing=agreeing,
            distance=distance,
            sampling_loss=sampling_loss,
            distance_loss=distance_loss,
        )

    def map_view(self) -> MapView:
        metric = self.metric
        units = np.array(metric.constant if isinstance(metric.constant, tuple) else metric.unit)
        with np.errstate(over="ignore"):
            centres = metric.origin + self.cones.cells.centres / np.where(units, units, 1)
        return replace(super().map_view(), landmarks=centres[finite_rows(centres)])

    def views(self, targets: Targets) -> tuple[object, ...]:
        sensitivity = SensitivityView(self.metric.constant, self.smallest_constant, self.floors_if)
        return *super().views(targets), sensitivity

    @property
    def privacy(self) -> str:
        return (
            "this certificate holds points: each feature's median, and the centres and label "
            f"counts of cells of {SMALLEST_CELL} or more labelled rows. Single rows can sometimes "
            "be worked out from them; protect it as you protect that data"
        )

    def facts(self) -> dict[str, Any]:
        caveat = "only a lower bound: the true constant may be far larger"
        if isinstance(self.metric.constant, tuple):
            caveat = f"a multiple of the stated constants, and {caveat}"
        return super().facts() | {
            "constant": self.metric.constant,
            "scale": self.scale.name,
            "smallest_constant": self.smallest_constant,
            "smallest_constant_caveat": caveat,
            "cones": len(self.cones),
        }

    def contents(self) -> dict[str, Any]:
        each = isinstance(self.metric.constant, tuple)
        return {
            "schema": self.schema.contents(),
            "constant": None if each else self.metric.constant,
            "feature_constants": np.array(self.metric.constant) if each else None,
            "scale": self.scale.name,
            "smallest_constant": self.smallest_constant,
            "origin": self.metric.origin,
            "cones": self.cones.contents() | {"active": self.active},
        }

    @classmethod
    def read(cls, header: certificate.Header, file: certificate.Contents) -> Self:
        schema = certificate.Schema.read(file.section("schema"))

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
            header=header,
            schema=schema,
            smallest_constant=file.number("smallest_constant", 0),
            metric=Metric(constant, file.floats("origin", schema.width)),
            scale=SCALES[file.text("scale")],
            cones=cones,
            active=part.ints("active", len(cones), high=1).astype(bool),
        )


certificate.as_certificate.register(LipschitzFit, LipschitzCertificate)
