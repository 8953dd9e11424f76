"""One folder for each kind of certificate, and the registry of them. None imports another."""

# By name, so that loading one kind never imports another's dependencies.
KINDS = {
    "scores": "surefloor.methods.scores.fit:ScoreFit",
    "signals": "surefloor.methods.scores.fit:ScoreFit",
    "additive": "surefloor.methods.scores.fit:ScoreFit",
    "risk": "surefloor.methods.scores.fit:ScoreFit",
    "logistic": "surefloor.methods.logistic.fit:LogisticFit",
    "sequential": "surefloor.methods.sequential.fit:SequentialFit",
    "grid": "surefloor.methods.uniform_grid.fit:GridFit",
    "lipschitz": "surefloor.methods.lipschitz.fit:LipschitzFit",
    "margin": "surefloor.methods.margin.fit:MarginFit",
    "realizable": "surefloor.methods.version_space.fit:RealizableFit",
}

# What a fit on a score may hold, in the order in which they apply.
PARTS = {
    "signals": "surefloor.methods.scores.signals:Signals",
    "additive": "surefloor.methods.additive.fit:Additive",
    "segments": "surefloor.methods.weak_segments.gate:WeakSegments",
}
