"""What a certificate promises."""

from dataclasses import dataclass

from surefloor.errors import counted

CONDITIONS = (
    "The labelled rows were not used to train, tune or choose the model, beyond any comparison "
    "that the guarantee names.",
    "The labelled rows are independent: no item appears many times, and none was kept or dropped "
    "because of its label, beyond any units and rates that the guarantee names.",
    "No other model, rule or column chose which rows were labelled, or which are sent here, "
    "unless the guarantee names it.",
    "The target and the settings were chosen before seeing the result. Nobody fitted several "
    "times and kept the best result.",
    "A score, or a set of features, means the same on new data as it did on the labelled data.",
)
# What the guarantee of a cascade's stage says, and what that of a later stage adds.
CASCADE = "the labelled rows were used for only one cascade"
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
