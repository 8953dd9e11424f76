"""Computing every result, and writing its table and figure beside one page that shows them."""

import csv
from pathlib import Path

from jinja2 import Environment, PackageLoader

from surefloor.data.files import PathLike, replacing
from surefloor.data.progress import progress
from surefloor.data.together import all_or_none
from surefloor.errors import InputError
from surefloor.research.paper import agnostic, example, lipschitz, realizable
from surefloor.research.paper.result import Effort, Result

RESULTS = {
    "example-1": example.example_1,
    "proposition-1": realizable.proposition_1,
    "thresholds-and-singletons": realizable.thresholds_and_singletons,
    "theorem-3": realizable.theorem_3,
    "proposition-2": agnostic.proposition_2,
    "lemmas": lipschitz.lemmas,
    "theorem-1": lipschitz.theorem_1,
    "theorem-2": lipschitz.theorem_2,
}
_FULL = Effort()


def reproduce(out: PathLike, effort: Effort = _FULL) -> str:
    """Write NAME.csv and NAME.png for each result, and index.html, into a folder.

    Returns what was found, a few lines to print. Every run gives the same numbers.
    """
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {folder}: {error.strerror}; choose another for out (--out)"
        ) from None
    results = {}
    with progress("Reproducing the paper", len(RESULTS)) as advance:
        for name, compute in RESULTS.items():
            results[name] = compute(effort)
            advance(1)
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("index.html.jinja").render(results=results, cell=_cell)
    with all_or_none(folder):
        for name, result in results.items():
            _write(result, folder / name)
        with replacing(folder / "index.html") as draft:
            draft.write_text(page, encoding="utf-8")
    lines = [f"{result.title}\n  {result.finding}" for result in results.values()]
    return "\n".join([*lines, f"\nTables and figures: {folder / 'index.html'}"])


def _write(result: Result, stem: Path) -> None:
    with (
        replacing(stem.with_suffix(".csv")) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(result.table[0]))
        writer.writeheader()
        writer.writerows(result.table)
    with replacing(stem.with_suffix(".png")) as draft:
        result.figure.savefig(draft, format="png", dpi=130)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
