"""Guard: what the labelled rows say against a fit."""
