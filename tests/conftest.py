import gc
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from surefloor.cli import main
from surefloor.scores import fitting

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    # Or the collector would walk through every imported library again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(os.environ.get("SUREFLOOR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are missing; set SUREFLOOR_DATA to their folder")
    return folder


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        found = main(shlex.split(command))
        printed = capfd.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def unguarded(monkeypatch):
    """Fits without the guard, which could hide a bound that is too high."""
    monkeypatch.setattr(fitting, "GUARD", fitting.Stage(None, {}))
