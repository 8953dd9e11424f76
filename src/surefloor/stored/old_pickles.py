"""Answering for the modules and classes that the pickles of earlier releases name."""

import sys
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from typing import Any

from surefloor.errors import warn

# Where the classes of each module of an earlier release are now.
_MOVED = {
    "decisions": "certificate.targets",
    "guarantee": "certificate.promise",
    "labels": "data.labels",
    "methods.grid": "features.grid.fit",
    "methods.monotone.profile": "certificate.profile",
    "methods.monotone.risk": "scores.monotone",
    "methods.monotone.scores": "scores.fitted",
    "signals.certificate": "scores.ranking.signals",
    "methods.lipschitz.certificate": "features.lipschitz.fit",
    "methods.margin.certificate": "features.margin.fit",
    "methods.version_space.certificate": "features.version_space.fit",
    "methods.monotone.curves": "scores.evidence.curves",
    "methods.monotone.groups": "scores.groups.groups",
    "methods.monotone.outputs": "scores.intake.outputs",
    "methods.monotone.reader": "scores.intake.extractor",
    "methods.monotone.steps": "scores.evidence.steps",
    "signals.distances": "scores.ranking.distances",
    "signals.ranking": "scores.ranking.model",
    "signals.reference": "scores.ranking.reference",
    "methods.monotone": "features",
    "signals": "scores.ranking",
    "methods.risk": "scores.monotone",
    "methods.risk.fit": "scores.monotone",
    "methods": "features",
    "methods.additive": "scores.evidence",
    "methods.additive.fit": "scores.evidence.additive",
    "methods.lipschitz": "features.lipschitz",
    "methods.lipschitz.assumption": "features.lipschitz.assumption",
    "methods.lipschitz.cones": "features.lipschitz.cones",
    "methods.lipschitz.fit": "features.lipschitz.fit",
    "methods.lipschitz.metric": "features.lipschitz.metric",
    "methods.lipschitz.scales": "features.lipschitz.scales",
    "methods.logistic": "features.logistic",
    "methods.logistic.assumption": "features.logistic.assumption",
    "methods.logistic.fit": "features.logistic.fit",
    "methods.margin": "features.margin",
    "methods.margin.assumption": "features.margin.assumption",
    "methods.margin.fit": "features.margin.fit",
    "methods.margin.neighbours": "features.margin.neighbours",
    "methods.margin.ruler": "features.margin.ruler",
    "methods.margin.spreading": "features.margin.spreading",
    "methods.scores": "scores.ranking",
    "methods.scores.fit": "scores.fitted",
    "methods.sequential": "scores.campaign",
    "methods.sequential.fit": "scores.campaign.fitted",
    "methods.uniform_grid": "features.grid",
    "methods.uniform_grid.fit": "features.grid.fit",
    "methods.version_space": "features.version_space",
    "methods.version_space.boxes": "features.version_space.boxes",
    "methods.version_space.fit": "features.version_space.fit",
    "methods.version_space.halfspaces": "features.version_space.halfspaces",
    "methods.version_space.halfspaces.exact": "features.version_space.halfspaces.exact",
    "methods.version_space.halfspaces.frames": "features.version_space.halfspaces.frames",
    "methods.version_space.halfspaces.proofs": "features.version_space.halfspaces.proofs",
    "methods.version_space.halfspaces.space": "features.version_space.halfspaces.space",
    "methods.version_space.oracle": "features.version_space.oracle",
    "methods.version_space.realizable": "features.version_space.realizable",
    "methods.version_space.rules": "features.version_space.rules",
    "methods.version_space.singletons": "features.version_space.singletons",
    "methods.version_space.space": "features.version_space.space",
    "methods.version_space.thresholds": "features.version_space.thresholds",
    "pipeline": "scores",
    "pipeline.risk": "scores.monotone",
    "certificate.guarantee": "certificate.promise",
}
_RENAMED = {"_Cells": "_Occupied", "Reader": "ScoreExtractor"}


class _Old:
    """Takes the fields of an old object, and turns into the one that `build` makes of them."""

    build: Callable[[dict[str, Any]], Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        today = type(self).build({name.lstrip("_"): value for name, value in state.items()})
        self.__dict__ = vars(today)
        self.__class__ = type(today)


def _old_name(home: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "Guarantee":
        return type(name, (_Old,), {"build": _guarantee})
    if name in ("ScoreCertificate", "SignalCertificate", "RiskCertificate"):
        return type(name, (_Old,), {"build": _on_a_score})
    if name == "Ranking":  # of release 0.1, whose floors are withdrawn
        return type(name, (), {})
    module = import_module(f"surefloor.{home}")
    if name.endswith("Certificate"):
        fit_class = getattr(module, name.replace("Certificate", "Fit"))
        return type(name, (_Old,), {"build": partial(_on_features, fit_class)})
    today = getattr(module, _RENAMED.get(name, name))
    if not name.endswith("Fit"):
        return today
    # Release 0.3 pickled a file with its fit's `unpickled`, or a fit with user code by its fields.
    members = {
        "unpickled": resolve_name("surefloor.pickles:restore"),
        "__new__": lambda _: object.__new__(today),
    }
    return type(name, (), members)


def _guarantee(old: dict[str, Any]) -> Any:
    from surefloor.stored.documents import from_sentences

    return from_sentences(**old)


def _from_fields(today: Any, old: dict[str, Any]) -> Any:
    return today(**{field.name: old[field.name] for field in fields(today) if field.name in old})


def _on_features(fit_class: Any, old: dict[str, Any]) -> Any:
    return _certificate(_from_fields(fit_class, old))


def _on_a_score(old: dict[str, Any]) -> Any:
    """Release 0.1 had a class for each of these, where there are now a claim and parts."""
    from surefloor.scores.fitted import ScoreFit
    from surefloor.scores.groups.right import RightPrediction
    from surefloor.scores.groups.risk import TwoLabels
    from surefloor.stored.rankings import upgrade_signals, without_faulty_floors

    claim = RightPrediction(old["reader"]) if "reader" in old else _from_fields(TwoLabels, old)
    parts: tuple[Any, ...] = ()
    signals = old.get("signals")
    if signals:
        entries = vars(signals) | {"farthest": vars(signals)["gate"], "least_distance": None}
        upgrade_signals(entries)
        parts = (_from_fields(type(signals), entries),)
    fit = ScoreFit(old["header"], claim, old["curves"], parts=parts)
    return _certificate(without_faulty_floors(fit))


def _certificate(fit: Any) -> Any:
    from surefloor.certificate import as_certificate

    warn(*fit.caveats)
    return as_certificate(fit)


def wrapper_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled `CertifiedClassifier`, with those that later releases added."""
    added: dict[str, Any] = {
        "shape": "monotone",
        "sampled": None,
        "combine": "cells",
        "model_id": None,
        "max_miss": None,
        "trust_labels": False,
    }
    if "_names" in state:  # it was fitted
        added["_named"] = {}
    return added | {name.replace("_gappy", "_has_missing"): value for name, value in state.items()}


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
