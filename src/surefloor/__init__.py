"""A proven lower bound on the probability that each prediction of a classifier is right."""

import sys
from types import ModuleType

import lazy_loader

from surefloor.stored import old_pickles as _old_pickles

__version__ = "0.4.0"

# The stub beside this file lists the names. They load on first use, so importing costs nothing.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted(set(_names) - {"distributed", "distributions", "plots", "theorem_2"})


class _Package(ModuleType):
    """`report` and `export` name both a function and the package that holds it."""

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the package would otherwise hide the function from users.
        if name in ("export", "report") and isinstance(value, ModuleType):
            return
        super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
