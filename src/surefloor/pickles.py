"""Opening pickles: today's, which hold a certificate file, and those that name older modules."""

import io
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

from surefloor.errors import warn

# Where the classes of each module of an earlier release are now.
_MOVED = {
    "decisions": "certificate.targets",
    "guarantee": "certificate.guarantee",
    "labels": "data.labels",
    "methods.grid": "methods.uniform_grid.fit",
    "methods.monotone.profile": "certificate.profile",
    "methods.monotone.risk": "pipeline.risk",
    "methods.monotone.scores": "methods.scores.fit",
    "signals.certificate": "methods.scores.signals",
    "methods.lipschitz.certificate": "methods.lipschitz.fit",
    "methods.margin.certificate": "methods.margin.fit",
    "methods.version_space.certificate": "methods.version_space.fit",
    "methods.monotone.curves": "curves.curves",
    "methods.monotone.groups": "curves.groups",
    "methods.monotone.outputs": "curves.outputs",
    "methods.monotone.reader": "curves.reader",
    "methods.monotone.steps": "curves.steps",
    "signals.distances": "methods.scores.distances",
    "signals.ranking": "methods.scores.ranking",
    "signals.reference": "methods.scores.reference",
    "methods.monotone": "methods",
    "signals": "methods.scores",
    "methods.risk": "pipeline.risk",
    "methods.risk.fit": "pipeline.risk",
}
_RENAMED = {"_Cells": "_Occupied", "Ranking": "LogRanking", "Reader": "ScoreExtractor"}


def restore(saved: bytes) -> Any:
    """Pickles of release 0.2 name this function, so it must stay here."""
    from surefloor.api import unpack

    return unpack(io.BytesIO(saved), "the pickled certificate")


class _OldCertificate:
    """Takes a pickled certificate's fields, and turns into today's certificate."""

    build: Callable[[dict[str, Any]], Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        fit = type(self).build({name.lstrip("_"): value for name, value in state.items()})
        warn(*fit.caveats)
        certificate = fit.certificate()
        self.__dict__, self.__class__ = vars(certificate), type(certificate)


def _old_name(home: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    module = import_module(f"surefloor.{home}")
    if not name.endswith("Certificate"):
        return getattr(module, _RENAMED.get(name, name))
    build: Callable[[dict[str, Any]], Any] = _on_a_score
    if name not in ("ScoreCertificate", "SignalCertificate", "RiskCertificate"):
        build = partial(_from_fields, getattr(module, name.replace("Certificate", "Fit")))
    return type(name, (_OldCertificate,), {"build": build})


def _from_fields(fit_class: Any, old: dict[str, Any]) -> Any:
    return fit_class(**{f.name: old[f.name] for f in fields(fit_class) if f.name in old})


def _on_a_score(old: dict[str, Any]) -> Any:
    """Release 0.1 had a class for each of these, where there are now a claim and parts."""
    from surefloor.curves.right import RightPrediction
    from surefloor.curves.risk import TwoLabels

    claim = RightPrediction(old["reader"]) if "reader" in old else _from_fields(TwoLabels, old)
    parts: tuple[Any, ...] = ()
    if signals := old.get("signals"):
        parts = (_from_fields(type(signals), vars(signals) | {"farthest": vars(signals)["gate"]}),)
    fit_class = import_module("surefloor.methods.scores.fit").ScoreFit
    return fit_class(old["header"], claim, old["curves"], parts=parts)


class OldModules:
    """An import hook that answers only for the modules that have moved."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        moved = name.startswith("surefloor.") and name.removeprefix("surefloor.") in _MOVED
        return ModuleSpec(name, self, is_package=True) if moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = partial(_old_name, _MOVED[module.__name__.removeprefix("surefloor.")])


# First, or a folder of stale bytecode left by an older release would pass for a package.
sys.meta_path.insert(0, OldModules())
