"""What a certificate promises."""

from dataclasses import dataclass

from surefloor.errors import counted

ONLY_USE = "the labelled rows were used for only one"  # comparison, or cascade
# What the guarantee of a cascade's stage says, and what that of a later stage adds.
CASCADE = f"{ONLY_USE} cascade"
PASSED_ON = " (it holds only for rows that the earlier stages passed on)"
UNCHOSEN = "no other model, rule or column chose the labelled rows"


def percent(share: float) -> str:
    """A stated level such as a target, with no digit lost: 0.9995 is "99.95%"."""
    return f"{share * 100:.14g}%"


def confidence(delta: float) -> str:
    level = percent(1 - delta) if delta > 1e-12 else f"1 − {delta:g}"
    return f"with {level} confidence" if delta else "for certain"


def floor_text(floor: float, digits: int = 4) -> str:
    """A floor for people: cut off, never rounded up."""
    whole, _, fraction = f"{floor:.15f}".partition(".")
    return f"{whole}.{fraction[:digits]}"


def mean_floor_text(mean: float) -> str:
    """In percent. A sum's rounding error must not turn floors of 90% into 89.9%."""
    return f"{floor_text(100 * mean + 1e-9, 1)}%"


@dataclass(frozen=True)
class Guarantee:
    """The promise of one certificate. `str` gives it in words.

    Attributes
    ----------
    event
        What the floor is a probability of.
    given
        What that probability is conditioned on: the x of the promise.
    assumption
        What must be true of the data.
    delta
        The chance, over the labelled rows and the seed, that any floor is too high.
        0 for the noise-free methods.
    rows
        How many labelled rows the floors rest on.
    """

    event: str
    given: str
    assumption: str
    delta: float
    rows: int

    def __str__(self) -> str:
        return (
            f"Each floor is a lower bound on the probability that {self.event}, given "
            f"{self.given}. That holds for all rows at once, {confidence(self.delta)} (from "
            f"{counted(self.rows, 'labelled row')}). It assumes that {self.assumption}."
        )
