"""One folder for each kind of certificate, and the registry of them. None imports another."""

# By name, so that loading one kind never imports another's dependencies.
KINDS = {
    "scores": "surefloor.methods.scores.fit:ScoreFit",
    "signals": "surefloor.methods.scores.signals:SignalFit",
    "additive": "surefloor.methods.additive.fit:AdditiveFit",
    "logistic": "surefloor.methods.logistic.fit:LogisticFit",
    "sequential": "surefloor.methods.sequential.fit:SequentialFit",
    "risk": "surefloor.methods.risk.fit:RiskFit",
    "grid": "surefloor.methods.uniform_grid.fit:GridFit",
    "lipschitz": "surefloor.methods.lipschitz.fit:LipschitzFit",
    "margin": "surefloor.methods.margin.fit:MarginFit",
    "realizable": "surefloor.methods.version_space.fit:RealizableFit",
}
