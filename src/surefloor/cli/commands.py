"""The list of commands. Each lives in the module of its name, which loads only when it is run."""

from collections.abc import Sequence
from pkgutil import resolve_name

from cyclopts import App, Parameter

from surefloor import __version__

COMMANDS = {
    "demo": "Certify a small model of digits, from start to finish.",
    "fit": "Make a certificate from labelled rows.",
    "score": "Add a floor and a decision (accept or review) to new rows.",
    "show": "Print what a certificate accepts and guarantees.",
    "compare": "Certify several models, to choose one or to chain them.",
    "start": "Start a labelling campaign on unlabelled rows.",
    "pick": "Write the rows that are most worth labelling.",
    "update": "Add labelled rows to a campaign.",
    "audit": "Test a certificate against fresh labelled rows.",
    "monitor": "Test a certificate batch by batch, and raise an alarm.",
    "report": "Write one HTML page on what a certificate promises.",
    "export": "Write SQL or JSON that makes the same decisions.",
    "plan": "Say how many labels a target needs.",
    "paper": "Reproduce the paper's tables and figures.",
}


def run_command(arguments: Sequence[str]) -> int:
    """Parse the arguments and run their command. Errors are left to the caller."""
    app = App(
        name="surefloor",
        version=__version__,
        help="A proven lower bound on the probability that each prediction is right.",
        help_format="markdown",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for place, (name, summary) in enumerate(COMMANDS.items()):
        if name == chosen:
            app.command(resolve_name(f"surefloor.cli.{name}:{name}"))
        else:
            app.command(App(name=name, help=summary, sort_key=place))
    status = app(arguments, exit_on_error=False, print_error=False, verbose=False)
    return int(status or 0)
