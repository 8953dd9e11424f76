"""The class that reads each kind of certificate."""

# By name, so that loading one kind never imports another's dependencies.
KINDS = {
    "scores": "surefloor.scores.saving:ScoreFit",
    "signals": "surefloor.scores.saving:ScoreFit",
    "additive": "surefloor.scores.saving:ScoreFit",
    "risk": "surefloor.scores.saving:ScoreFit",
    "logistic": "surefloor.features.logistic.fit:LogisticFit",
    "sequential": "surefloor.scores.campaign.fitted:SequentialFit",
    "grid": "surefloor.features.grid.fit:GridFit",
    "lipschitz": "surefloor.features.lipschitz.fit:LipschitzFit",
    "margin": "surefloor.features.margin.fit:MarginFit",
    "realizable": "surefloor.features.version_space.fit:RealizableFit",
}
