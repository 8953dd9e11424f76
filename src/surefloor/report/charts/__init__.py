"""Drawing on matplotlib axes, for the page and for `surefloor.plots` alike."""
