"""The file of floors on a score from one fit, whatever its parts."""

from pkgutil import resolve_name
from typing import Any, Self

from surefloor.certificate import Contents, Header
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.fitted import CurveFit
from surefloor.scores.groups.claim import Claim
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels

# What a fit on a score may hold, in the order in which they apply.
PARTS = {
    "signals": "surefloor.scores.ranking.signals:Signals",
    "additive": "surefloor.scores.evidence.additive:Additive",
    "segments": "surefloor.scores.segments.gate:WeakSegments",
}

_CLAIMS: dict[str, type[Claim]] = {claim.name: claim for claim in (RightPrediction, TwoLabels)}
# Format version 2 had a kind for each of these. They are still written so, for older readers.
_KIND_OF_PARTS: dict[tuple[str, ...], str] = {
    ("scores",): "scores",
    ("scores", "signals"): "signals",
    ("scores", "additive"): "additive",
    ("risk",): "risk",
}


class ScoreFit(CurveFit):
    @property
    def _names(self) -> tuple[str, ...]:
        return self.claim.name, *(part.name for part in self.parts)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return _KIND_OF_PARTS.get(self._names, self.claim.name)

    @property
    def version(self) -> int:
        return super().version if self._names in _KIND_OF_PARTS else 3

    def contents(self) -> dict[str, Any]:
        if self.version < 3:
            return super().contents()
        return super().contents() | {"parts": self._names}

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        if file.has("parts", since=3):
            names = file.texts("parts")
        else:
            names = {kind: names for names, kind in _KIND_OF_PARTS.items()}[file.text("kind")]
        file.require(names and names[0] in _CLAIMS, "parts")
        file.require_known(names[1:], PARTS, "part")
        file.require(list(names[1:]) == [name for name in PARTS if name in names], "parts")
        types = [resolve_name(PARTS[name]) for name in names[1:]]

        counted = not header.sampled and all(part.counts_rows for part in types)
        curves = Curves.read(file.section("curves"), counted)
        file.require(curves.rows.any(), "curves")
        claim = _CLAIMS[names[0]].read(file, curves.groups)
        file.require(claim.reader.width == 1 or "signals" in names, "reader")
        parts = tuple(part.read(claim.reader, file) for part in types)
        return cls(header, claim, curves, parts=parts)
