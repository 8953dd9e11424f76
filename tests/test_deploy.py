"""The ways to deploy that the manual gives."""

import runpy
import subprocess
import sys

import pytest

from tests.test_docs import BLOCK, ROOT

SAVED = ROOT / "tests" / "released" / "formats" / "v2"
ON_A_SCORE = ("scores", "outputs", "risk", "sampled", "additive", "sequential", "unimodal-units")
SCORE_SAVED = f"""
import importlib.util, json, pathlib
assert not importlib.util.find_spec("scipy")
for name in {ON_A_SCORE}:
    path = pathlib.Path({str(SAVED)!r}, name)
    record = json.loads(path.with_suffix(".json").read_text())
    cert = sf.load(path.with_suffix(".sfc"))
    assert abs(cert.floor(**record["query"]) - record["answers"]["floor"]).max() < 1e-12
    cert.accept(**record["query"], target=0.9)
"""


def test_a_service_that_only_scores_runs_on_the_small_install(tmp_path, monkeypatch):
    uv = pytest.importorskip("uv").find_uv_bin()  # pip's commands, in a tenth of the time
    blocks = BLOCK.findall((ROOT / "docs" / "deploy.md").read_text())
    (install,) = (code for _, code in blocks if "--no-deps" in code)
    (fit,) = (code for _, code in blocks if '.save("model.sfc")' in code)
    (service,) = (code for _, code in blocks if "def handle" in code)
    monkeypatch.chdir(tmp_path)
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, "venv"], check=True)
    for line in install.splitlines():
        subprocess.run([uv, *line.split(), "-q", "--python", python], cwd=ROOT, check=True)
    exec(fit, {})
    printed = subprocess.check_output([python, "-I", "-c", service + SCORE_SAVED], text=True)
    assert "'accept': True" in printed


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mlflow_serves_decisions_from_its_registry(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    # The example changes these for the whole process.
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("mlflow")
    names = runpy.run_path(str(ROOT / "examples" / "extra" / "mlflow_registry.py"))
    new = names["pd"].DataFrame({"b": 0.0, "a": [5.0, 2.0, 40.0]})
    served = names["served"].predict(new)
    assert served["reason"].to_list() == ["", "low floor", "outlier"]
    assert served.to_dict("list") == names["model"].decide(new).to_dict(as_series=False)
    assert len(list(tmp_path.glob("mlruns/**/model.sfc"))) == 1
