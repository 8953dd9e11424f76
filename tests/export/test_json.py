"""The exported JSON holds enough for another language to give our answers."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import surefloor as sf
from tests.export.cases import BLANK, NAMES, case

pytestmark = pytest.mark.xdist_group("exporting")  # so that one process fits the cases

EXAMPLE = Path(__file__).parents[2] / "examples" / "apply_steps.mjs"
RELEASED = Path(__file__).parents[1] / "released" / "exports"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


def in_node(steps, folder):
    (folder / "steps.json").write_text(json.dumps(steps))
    return subprocess.run(["node", EXAMPLE, folder / "steps.json"], capture_output=True, text=True)


@needs_node
@pytest.mark.parametrize("name", NAMES)
def test_the_javascript_example_passes_the_vectors(name, tmp_path):
    steps = json.loads(sf.export(case(name).cert, to="json"))
    assert {"", "low floor", "bad value"} <= {test["reason"] for test in steps["tests"]}
    assert in_node(steps, tmp_path).stdout == f"{len(steps['tests'])} tests passed\n"


@needs_node
def test_the_javascript_example_takes_no_blank_or_nan_for_a_prediction():
    program = f"""import {{ decide }} from {json.dumps(EXAMPLE.as_uri())};
    const steps = {sf.export(case("any_prediction").cert, to="json")};
    const given = ["x", "NaN", "\\ufeff", 0, NaN, Infinity, undefined, ...{json.dumps(BLANK)}];
    const reason = (prediction) => decide(steps, {{ score: 0.99, prediction }}).reason;
    console.log(JSON.stringify(given.map(reason)));"""
    found = subprocess.check_output(["node", "--input-type=module"], input=program.encode())
    assert json.loads(found) == [""] * 4 + ["bad value"] * (3 + len(BLANK))


@needs_node
@pytest.mark.parametrize("path", sorted(RELEASED.glob("v*/*.json")), ids=lambda path: path.stem)
def test_the_javascript_example_reads_released_exports(path, tmp_path):
    assert "tests passed" in in_node(json.loads(path.read_text()), tmp_path).stdout


@needs_node
@pytest.mark.parametrize(
    "name", ["weak_segments", "recoded_columns", "weak_class", "weak_free_text"]
)
def test_the_javascript_example_reads_every_spelling_of_a_cell_as_we_do(name, tmp_path):
    one = case(name)
    steps = json.loads(sf.export(one.cert, to="json"))
    answers = one.answers().select("floor", "decision", "reason").to_dicts()
    rows = json.loads(one.rows.write_json())
    steps["tests"] = [{"row": row, **own} for row, own in zip(rows, answers, strict=True)]
    assert in_node(steps, tmp_path).stderr == ""


@needs_node
def test_the_vectors_catch_edges_that_were_rounded(tmp_path):
    steps = json.loads(sf.export(case("scores").cert, to="json"))
    for step in steps["curves"][0]["steps"][1:]:
        step["from"] = float(f"{step['from']:.15g}")
    assert "AssertionError" in in_node(steps, tmp_path).stderr


def test_it_is_strict_json_with_the_guarantee_and_every_safeguard():
    cert = case("awkward_groups").cert
    steps = json.loads(
        sf.export(cert, to="json", columns={"by": "site"}), parse_constant=pytest.fail
    )
    assert steps["guarantee"]["text"] == str(cert.guarantee)
    assert (steps["score"], steps["keys"], steps["target"]) == ("score", ["site"], 0.8)
    assert {"out of range", "unseen group"} < {test["reason"] for test in steps["tests"]}


@pytest.mark.parametrize("name", ["several_scores", "several_additive", "several_with_one_peak"])
def test_the_cases_of_several_scores_have_a_ranking_to_export(name):
    steps = json.loads(sf.export(case(name).cert, to="json"))
    assert all(score["pieces"] for score in steps["scores"])
