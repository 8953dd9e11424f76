"""A proven lower bound on the probability that each prediction of a classifier is right."""

import lazy_loader

from surefloor import pickles as _pickles

__version__ = "0.3.0"

# The stub beside this file lists the names. They load on first use, so importing costs nothing.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted(set(_names) - {"distributed", "distributions", "plots", "theorem_2"})
