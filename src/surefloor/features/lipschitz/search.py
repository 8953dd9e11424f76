"""The highest of many cones at each of many points, by branch and bound.

The points are sorted into nested blocks. Going down, each block keeps only those of its parent's
cones that could be the highest somewhere inside it, and the smallest blocks try all that are left.
Every value found is that of a real cone, so a wrong dismissal could only lower a result.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.kernels import kernel, read_only

_BLOCK = 64
_MAX_DEPTH = 40
_PROBES = 16
_STRIDE = 3  # depths a level: one halving dismisses too few cones to pay for testing them all
# Blocks count as a little wider than they are, so that rounding never dismisses the winner.
_WIDER = 1 + 1e-9


@dataclass(frozen=True)
class Blocks:
    """Points in nested balls, listed in preorder."""

    points: Floats
    order: Ints
    spans: Ints  # a block's start and stop in `order`, and its depth
    centres: Floats
    radii: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        points = read_only(points)
        order = np.arange(len(points))

        # No block is split into parts below an eighth of `_BLOCK`.
        spans = np.zeros((16 * len(points) // _BLOCK + 2, 3), np.int64)
        pending = np.zeros((_MAX_DEPTH + 2, 3), np.int64)
        pending[0, 1] = len(points)
        count = _split(points, order, pending, spans) if len(points) else 0

        centres = np.zeros((count, points.shape[1]))
        radii = np.zeros(count)
        _enclose(points, order, spans, centres, radii)
        return cls(
            points=points, order=order, spans=spans[:count], centres=centres, radii=radii * _WIDER
        )

    def highest(
        self, centres: Floats, lifts: Floats, heights: Floats, slope: float, ground: float | Floats
    ) -> tuple[Floats, Ints]:
        """The most of `height - slope * hypot(|point - centre|, lift)`, and the cone that gives it.

        Where no cone is above a point's ground, the value is only some number up to that ground.
        """
        grounds = self._least(ground)
        return self._search(centres, lifts, heights, slope=slope, grounds=grounds, ratio=False)

    def steepest(self, centres: Floats, lifts: Floats, heights: Floats) -> Ints:
        """The cone with the most `height / hypot(|point - centre|, lift)`. Heights are above 0."""
        grounds = self._least(-np.inf)
        _, winner = self._search(centres, lifts, heights, slope=0.0, grounds=grounds, ratio=True)
        return winner

    def _least(self, values: float | Floats) -> Floats:
        """The least value in each block, of one for each point or one for all."""
        if not isinstance(values, np.ndarray):
            return np.full(len(self.radii), values)
        ordered = np.append(values[self.order], np.inf)
        return np.minimum.reduceat(ordered, self.spans[:, :2].ravel())[::2].copy()

    def _search(
        self,
        centres: Floats,
        lifts: Floats,
        heights: Floats,
        slope: float,
        grounds: Floats,
        ratio: bool,
    ) -> tuple[Floats, Ints]:
        best = np.full(len(self.order), -np.inf)
        winner = np.full(len(self.order), -1)

        # Above the outermost block, every cone is in the running.
        levels = self.spans[:, 2].max(initial=0) // _STRIDE + 2
        cones = len(heights)
        rivals = np.empty((levels, cones), np.int64)
        counts = np.empty(levels, np.int64)
        rivals[0] = np.arange(cones)
        counts[0] = cones

        _search(
            points=self.points,
            order=self.order,
            spans=self.spans,
            middles=self.centres,
            radii=self.radii,
            grounds=grounds,
            centres=read_only(centres),
            squared_lifts=lifts * lifts,
            heights=read_only(heights),
            slope=slope,
            ratio=ratio,
            rivals=rivals,
            counts=counts,
            distances=np.empty(cones),
            columns=np.empty((self.points.shape[1], _BLOCK)),
            squares=np.empty(_BLOCK),
            tops=np.empty(_BLOCK),
            leaders=np.empty(_BLOCK, np.int64),
            best=best,
            winner=winner,
        )
        return best, winner


@kernel
def _split(points: Floats, order: Ints, pending: Ints, spans: Ints) -> int:
    """Halve blocks along their widest axis, fill in their spans, and count them."""
    blocks = 0
    waiting = 1
    while waiting:
        waiting -= 1
        start = pending[waiting, 0]
        stop = pending[waiting, 1]
        depth = pending[waiting, 2]

        spans[blocks, 0] = start
        spans[blocks, 1] = stop
        spans[blocks, 2] = depth
        blocks += 1
        if stop - start <= _BLOCK or depth == _MAX_DEPTH:
            continue

        # A few evenly spaced points choose the axis, and their mean is the cut.
        axis = 0
        cut = 0.0
        widest = -1.0
        step = (stop - start) // _PROBES
        for j in range(points.shape[1]):
            low = np.inf
            high = -np.inf
            total = 0.0
            for probe in range(_PROBES):
                value = points[order[start + probe * step], j]
                low = min(low, value)
                high = max(high, value)
                total += value
            if high - low > widest:
                axis = j
                cut = total / _PROBES
                widest = high - low

        middle = start
        for position in range(start, stop):
            # Lomuto's partition without a branch, which would be mispredicted half the time.
            row = order[np.uint64(position)]
            order[np.uint64(position)] = order[np.uint64(middle)]
            order[np.uint64(middle)] = row
            middle += points[np.uint64(row), np.uint64(axis)] < cut
        if min(middle - start, stop - middle) < _BLOCK // 8:
            middle = (start + stop) // 2

        # The lower half goes on top of the stack, so that the blocks come out in preorder.
        pending[waiting, 0] = middle
        pending[waiting, 1] = stop
        pending[waiting, 2] = depth + 1
        pending[waiting + 1, 0] = start
        pending[waiting + 1, 1] = middle
        pending[waiting + 1, 2] = depth + 1
        waiting += 2
    return blocks


@kernel
def _enclose(points: Floats, order: Ints, spans: Ints, centres: Floats, radii: Floats) -> None:
    """Put a ball around each smallest block's points, and around each other block's smallest."""
    width = points.shape[1]
    for block in range(len(radii) - 1, -1, -1):
        rows = order[spans[block, 0] : spans[block, 1]]
        end = block + 1
        while end < len(radii) and spans[end, 2] > spans[block, 2]:
            end += 1

        # A block with none inside it is centred on the mean of its points.
        if end == block + 1:
            for row in rows:
                for j in range(width):
                    centres[block, j] += points[row, j]
            for j in range(width):
                centres[block, j] /= len(rows)
            for row in rows:
                squares = 0.0
                for j in range(width):
                    squares += (points[row, j] - centres[block, j]) ** 2
                radii[block] = max(radii[block], squares)
            radii[block] = np.sqrt(radii[block])

        # Any other is centred on the weighted mean of its two halves.
        for inner in range(block + 1, end):
            if spans[inner, 2] == spans[block, 2] + 1:
                share = (spans[inner, 1] - spans[inner, 0]) / len(rows)
                for j in range(width):
                    centres[block, j] += share * centres[inner, j]

        # Its radius covers the smallest blocks in it, which is tighter than covering its halves.
        for inner in range(block + 1, end):
            if inner + 1 == end or spans[inner + 1, 2] <= spans[inner, 2]:
                squares = 0.0
                for j in range(width):
                    squares += (centres[inner, j] - centres[block, j]) ** 2
                radii[block] = max(radii[block], np.sqrt(squares) + radii[inner])


@kernel
def _value(height: float, distance: float, slope: float, ratio: bool) -> float:
    return height / distance if ratio else height - slope * distance


@kernel
def _shortlist(
    middle: Floats,
    radius: float,
    ground: float,
    centres: Floats,
    squared_lifts: Floats,
    heights: Floats,
    slope: float,
    ratio: bool,
    rivals: Ints,
    distances: Floats,
    shortlist: Ints,
) -> int:
    """List the rivals that could be the highest, and above the ground, somewhere in a ball."""
    if len(rivals) == 0:
        return 0

    # The leader is the cone whose lowest value in the ball is the highest.
    assured = -np.inf
    leader = 0
    for i in range(len(rivals)):
        cone = np.uint64(rivals[i])
        total = squared_lifts[cone]
        for j in range(len(middle)):
            total += (centres[cone, j] - middle[j]) ** 2
        distances[i] = np.sqrt(total)
        worst = _value(heights[cone], distances[i] * _WIDER + radius, slope, ratio)
        if worst > assured:
            assured = worst
            leader = i
    assured = max(assured, ground)

    # A distance lies above its tangent, and at most radius² / (2 distance) above it. So a cone
    # that falls the same way as the leader gains little on it across the ball.
    first = np.uint64(rivals[leader])
    leader_inverse = 1 / distances[leader]
    lead = heights[first] - slope * (distances[leader] * _WIDER + radius**2 * leader_inverse / 2)
    tangents = not ratio and radius < 2 * distances[leader]

    kept = 0
    for i in range(len(rivals)):
        cone = np.uint64(rivals[i])
        if _value(heights[cone], max(distances[i] - radius, 0.0), slope, ratio) < assured:
            continue
        behind = False
        if tangents:
            cone_inverse = 1 / distances[i]
            turn = 0.0
            for j in range(len(middle)):
                to_cone = centres[cone, j] - middle[j]
                to_leader = centres[first, j] - middle[j]
                turn += (to_cone * cone_inverse - to_leader * leader_inverse) ** 2
            behind = heights[cone] - slope * (distances[i] - radius * np.sqrt(turn)) < lead
        shortlist[np.uint64(kept)] = cone
        kept += not behind
    return kept


@kernel
def _search(
    points: Floats,
    order: Ints,
    spans: Ints,
    middles: Floats,
    radii: Floats,
    grounds: Floats,
    centres: Floats,
    squared_lifts: Floats,
    heights: Floats,
    slope: float,
    ratio: bool,
    rivals: Ints,
    counts: Ints,
    distances: Floats,
    columns: Floats,
    squares: Floats,
    tops: Floats,
    leaders: Ints,
    best: Floats,
    winner: Ints,
) -> None:
    """`rivals[level + 1]` lists the cones still in the running in the latest block of a level."""
    width = points.shape[1]
    for block in range(len(radii)):
        level, step = divmod(spans[block, 2], _STRIDE)
        inner = block + 1 < len(radii) and spans[block + 1, 2] > spans[block, 2]
        if inner and step < _STRIDE - 1:
            continue

        kept = _shortlist(
            middle=middles[block],
            radius=radii[block],
            ground=grounds[block],
            centres=centres,
            squared_lifts=squared_lifts,
            heights=heights,
            slope=slope,
            ratio=ratio,
            rivals=rivals[level, : counts[level]],
            distances=distances,
            shortlist=rivals[level + 1],
        )
        counts[level + 1] = kept
        if inner or kept == 0:
            continue

        for start in range(spans[block, 0], spans[block, 1], _BLOCK):
            size = min(_BLOCK, spans[block, 1] - start)
            # One row a feature, so that the loops over the points below use vector instructions.
            for q in range(size):
                tops[q] = -np.inf
                leaders[q] = -1
                for j in range(width):
                    columns[j, q] = points[order[start + q], j]

            for i in range(kept):
                cone = rivals[level + 1, i]
                height = heights[cone]
                lift = squared_lifts[cone]
                for q in range(size):
                    squares[q] = lift
                for j in range(width):
                    coordinate = centres[cone, j]
                    for q in range(size):
                        squares[q] += (columns[j, q] - coordinate) ** 2
                for q in range(size):
                    value = _value(height, np.sqrt(squares[q]), slope, ratio)
                    top = tops[q]
                    leader = leaders[q]
                    tops[q] = value if value > top else top
                    leaders[q] = cone if value > top else leader

            for q in range(size):
                best[order[start + q]] = tops[q]
                winner[order[start + q]] = leaders[q]
