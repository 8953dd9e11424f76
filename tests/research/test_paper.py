import csv
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import surefloor as sf
from surefloor.research.paper import reproduce
from surefloor.research.paper.example import domain
from surefloor.research.paper.output import RESULTS
from surefloor.research.paper.result import Effort
from tests.validity import exceeds

pytestmark = pytest.mark.xdist_group("paper")  # so that one process reproduces it

RUNS = 6
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper") / "new" / "folder"
    return out, reproduce(out, Effort(runs=RUNS, most_rows=10_000))


@pytest.fixture
def table(paper):
    def read(name):
        with (paper[0] / f"{name}.csv").open(encoding="utf-8") as file:
            columns = zip(*csv.reader(file), strict=True)
        return {
            head: np.array(cells, dtype=str if head in ("type", "class") else float)
            for head, *cells in columns
        }

    return read


def test_every_result_has_a_table_and_a_figure_on_the_page(paper):
    out, printed = paper
    linked = set(re.findall(r'(?:src|href)="([^#"]+)"', (out / "index.html").read_text("utf-8")))
    assert linked == {f"{name}.{kind}" for name in RESULTS for kind in ("csv", "png")}
    assert {path.name for path in out.iterdir()} == linked | {"index.html"}
    assert all(imread(out / f"{name}.png").std() > 0.05 for name in RESULTS)
    assert str(out / "index.html") in printed


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(sf.InputError, match="--out"):
        reproduce(tmp_path / "taken")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_example_1_one_label_settles_the_fine_grid_alone(dimensions, dtype):
    fine, coarse = domain(dimensions, dtype)
    assert len(fine) + len(coarse) == 2 * 11**dimensions - 2**dimensions
    cert = sf.certify(fine[[5]], ["a"], sf.Margin(0.1, unlabeled=fine))
    assert cert.floor(fine).all()
    assert not cert.floor(coarse).any()


def test_example_1_holds_with_the_whole_domain_given(table):
    found = table("example-1")
    assert found["fine points certain"].tolist() == (11 ** found["d"]).tolist()
    assert not found["unsampled coarse points certain"].any()


def test_proposition_1_no_run_overestimates(table):
    assert not table("proposition-1")["runs that overestimate"].any()
    assert (table("proposition-1")["non-triviality"] > 0.6).all()


def test_coverage_grows_or_stays_at_zero(table):
    line, plane = table("thresholds-and-singletons"), table("theorem-3")
    assert line["thresholds"][-1] > 0.99
    assert plane["in a disc"][-1] > 0.9
    assert not line["singletons"].any()
    assert not plane["on a circle"].any()


def test_proposition_2_the_adversary_defeats_a_plausible_score(table):
    found = table("proposition-2")
    few = found["rows"] <= 1000
    assert not found["overestimates, accuracy score with no adversary"].any()
    assert exceeds(np.rint(RUNS * found["overestimates, accuracy score"][few]), RUNS, 0.05).all()
    assert (found["non-triviality, accuracy score"] > 0.7).all()
    assert not found["overestimates, memory score"].any()
    assert (found["non-triviality, memory score"] < found["limit on a valid score"]).all()


@pytest.mark.parametrize("lemma", ["Lemma 1", "Lemma 2"])
def test_the_lemmas_cover(lemma, table):
    found = table("lemmas")
    misses = np.rint(found["runs"] * (1 - found[f"{lemma}, coverage"]))
    assert not exceeds(misses, found["runs"], 0.05).any()
    assert (found[f"{lemma}, width"] < 7 * found[f"{lemma}, width needed"]).all()


def test_theorem_1_covers(table):
    found = table("theorem-1")
    assert not exceeds(found["runs that overestimate"], RUNS, 0.05).any()
    assert found["floor of the Bayes label"][-1] > 0.15


def test_theorem_2_lipschitz_is_far_narrower(table):
    found = table("theorem-2")
    assert (2 * found["half gap, Lipschitz"] < found["half gap, Algorithm 1 at its best"]).all()
    assert (np.diff(found["half gap, Lipschitz"]) < 0).all()


def test_the_tests_that_the_papers_page_names_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs" / "paper.md").read_text("utf-8")))
    source = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 10
    assert named <= set(re.findall(r"def (test_\w+)", source))
