"""Memory and forks: a large reference streams, and running out is a message."""

import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np

from surefloor.data.batches import Stream, in_memory, joined
from surefloor.data.rows import LabelledRows
from surefloor.scores.ranking import reference
from tests.cli.conftest import FIT


def test_a_reference_is_sampled_as_it_streams(monkeypatch):
    monkeypatch.setattr(reference, "MAX_POINTS", 200)

    def batches():
        for rng in map(np.random.default_rng, range(40)):
            yield LabelledRows.checked(rng.random((500, 200)), rng.integers(3, size=500))

    whole = reference.Reference.of(in_memory(joined(list(batches())[::-1])), seed=0)[0]
    tracemalloc.start()
    streamed = reference.Reference.of(Stream(batches), seed=0)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(streamed.known.points, whole.known.points)
    assert peak < 40 * 500 * 200 * 8 / 5


def test_running_out_of_memory_is_a_message(run, tables, monkeypatch):
    monkeypatch.setattr("surefloor.scores.evidence.bins._count", lambda *_: np.empty(2**58))
    assert "not enough memory" in run(FIT, 2).err
    assert not Path("m.sfc").exists()


def test_the_manuals_handler_answers_in_a_forked_child(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "deploy.md").read_text()
    handler = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2])
    program = handler + (
        "import os, signal, sys\n"
        "assert 'polars' not in sys.modules\n"
        "cert.decide([0.9] * 100_000)\n"
        "if os.fork() == 0:\n"
        "    signal.alarm(20)\n"
        "    os._exit(7 * handle({'score': 0.95})['accept'])\n"
        "sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))\n"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 7, done.stderr
