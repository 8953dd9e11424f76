"""`surefloor paper`."""

from pathlib import Path

from surefloor.cli.console import say


def paper(*, out: str = "surefloor-paper") -> None:
    """Reproduce the paper's examples, propositions and theorems as tables and figures.

    Parameters
    ----------
    out
        The folder to write them to.
    """
    from surefloor.research.paper import reproduce  # loads matplotlib and numba

    say(*str(reproduce(Path(out))).split("\n"))
