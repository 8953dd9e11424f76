"""`surefloor show`."""

from surefloor.certificate.guarantee import CONDITIONS
from surefloor.cli.console import certificate_json, say, say_json
from surefloor.cli.flags import AsJson
from surefloor.cli.sources import open_certificate
from surefloor.errors import listing


def show(certificate: str, /, *, as_json: AsJson = False) -> None:
    """Print what a certificate guarantees, and what it holds.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    """
    fitted = open_certificate(certificate)
    if as_json:
        say_json(certificate_json(fitted))
        return
    say(str(fitted.header.guarantee), "")
    say(*(f"{name}: {text}" for name, text in fitted.described()))
    if columns := fitted.header.columns:
        say("Columns: " + "; ".join(f"--{role} {listing(names, 4)}" for role, names in columns))
    say("", "It also relies on these conditions:", *(f"  {condition}" for condition in CONDITIONS))
