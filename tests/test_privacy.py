"""With default settings, no file that people share names a rare value or holds a row.

Every cell that is rare carries a token of its own, and the rare rows are the wrong ones, which is
what tempts a search to name them. Scores are left out: a cut-off is the score of some row.
"""

import pickle
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from surefloor.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

ROWS = 800
TOKEN = re.compile(rb"tok\d{5}", re.IGNORECASE)
COLUMNS = "--score score --prediction prediction --label label"
NAMED = ("ticket", "email", "site", "body", "amount")


def marked(rng, copies, free_text, first=0):
    """A table in which no token is in more than `copies` rows."""
    row = np.arange(ROWS)
    unique = np.array([f"tok{first + number:05}" for number in row])
    shared = unique[row // copies * copies]
    rare = row < 48
    site = np.where(rare, shared, rng.choice(["north", "south", "harbour"], ROWS))
    right = ~rare & ((site != "harbour") | (rng.random(ROWS) < 0.6))
    prediction = np.where(rare | free_text, shared, rng.choice(["a", "b", "c"], ROWS))
    if not free_text:  # classes may be named, however rare
        prediction[rare] = "a"
    columns = {
        "ticket": unique,
        "email": [f"{token}@example.org" for token in shared],
        "site": site,
        "body": [f"please call {token} about the order" for token in shared],
        "amount": rng.uniform(1000, 9000, ROWS).round(5),
        "score": rng.uniform(0.5, 1, ROWS),
        "prediction": prediction,
        "ok": right,
        "label": np.where(right, prediction, np.char.add(shared, "x") if free_text else "d"),
    }
    return pl.DataFrame(columns)[rng.permutation(ROWS)]


def leaks(content, numbers):
    """The tokens in some bytes, and the numbers that they hold as text or as floats."""
    found = TOKEN.findall(content)
    written = set(re.findall(rb"\d{4}\.\d{5}", content))
    for number in numbers:
        if repr(float(number)).encode() in written or np.float64(number).tobytes() in content:
            found.append(number)
    return found


def test_the_search_finds_each_kind_of_leak():
    number = 1234.56789
    for content in (b"a TOK00012@", b"under 1234.56789,", pickle.dumps(np.array([number]))):
        assert leaks(content, [number])


# Each draw runs a dozen commands, which is too slow for hypothesis to shrink.
@pytest.mark.parametrize(("copies", "free_text"), [(4, False), (2, True)])
def test_no_command_puts_a_rare_value_in_a_shared_file(run, rng, monkeypatch, copies, free_text):
    for module in ("figures", "over_time"):  # a chart names only what the page's tables do
        monkeypatch.setattr(import_module(f"surefloor.report.{module}"), "as_svg", lambda *_: "")
    fitted = marked(rng, copies, free_text)
    fresh = marked(rng, copies, free_text, first=ROWS)
    fitted.write_csv("fit.csv")
    fresh.write_csv("new.csv")
    out = Path("shared")
    out.mkdir()

    by = " ".join(f"--by {name}" for name in NAMED)
    fits = {"context": f"--context {','.join(NAMED)}", "groups": "--by site --unit email"}
    for name, flags in fits.items():
        made = out / name
        run(f"fit fit.csv {COLUMNS} {flags} --target {0.7 if free_text else 0.9} -o {made}.sfc")
        Path(f"{made}.pickle").write_bytes(pickle.dumps(sf.load(f"{made}.sfc")))
        for form in ("sql", "json"):
            run(f"export {made}.sfc --to {form} -o {made}.{form}")
        watch = f"monitor {made}.sfc new.csv --id ticket {by} --state {made}.state"
        assert main(watch.split()) in (0, 3)
        run(f"report {made}.sfc new.csv {by} --monitor {made}.state -o {made}.html")
    run(f"compare fit.csv --model m=score,prediction --label label --by site -o {out}/models")
    run(f"start fit.csv --score score --prediction prediction --id ticket -o {out}/campaign.sfc")
    run(f"update {out}/campaign.sfc fit.csv {'--correct ok' if free_text else '--label label'}")

    numbers = [*fitted["amount"], *fresh["amount"]]
    files = [path for path in out.rglob("*") if path.is_file()]
    assert len(files) >= 14
    assert b"harbour" in (out / "context.html").read_bytes()
    found = {str(path): leaks(path.read_bytes(), numbers)[:3] for path in files}
    assert {name: leaked for name, leaked in found.items() if leaked} == {}
