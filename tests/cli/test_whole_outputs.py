"""An output is written whole or not at all."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.distributed.cases import FLAGS, wave_table, write_parts

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


@pytest.fixture(scope="module")
def table():
    return wave_table()[:20_000]


STALLED = """
import signal, sys, time, pathlib
for stop in (signal.SIGINT, signal.SIGHUP):  # a runner in the background may ignore them
    signal.signal(stop, signal.SIG_DFL)
from surefloor.cli import main
from surefloor.tables import Writer
write = Writer.write
def stall(*arguments):
    write(*arguments)
    pathlib.Path("started").touch()
    time.sleep(60)
Writer.write = stall
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("stop", "out"),
    [
        (signal.SIGTERM, "out.parquet"),
        (signal.SIGHUP, "out.csv"),
        (signal.SIGINT, "out.csv"),
        (signal.SIGKILL, "out.csv"),
    ],
)
def test_a_stopped_process_leaves_the_earlier_output_whole(run, table, stop, out):
    write_parts(table)
    run(f"fit parts --label label {FLAGS[0]} -o m.sfc")
    Path(out).write_text("earlier")
    command = [sys.executable, "-c", STALLED, "score", "m.sfc", "parts", "-o", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(stop)
        said = process.communicate()[1]
    assert b"Traceback" not in said
    assert (b"interrupted: no output" in said) == (stop != signal.SIGKILL)
    assert Path(out).read_text() == "earlier"
    left = {path.name for path in Path().iterdir()} - {"m.sfc", "parts", "started", out}
    assert len(left) == (stop == signal.SIGKILL)
    assert all(name.startswith(".") and name.endswith(".partial") for name in left)


def assert_refused_on_a_full_disk(*arguments):
    program = (
        "import resource, sys; from surefloor.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); sys.exit(main(sys.argv[1:]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, "cannot write" in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "out.jsonl"])
def test_a_full_disk_leaves_the_earlier_output_whole(run, table, out):
    write_parts(table)
    run(f"fit parts --label label {FLAGS[0]} -o m.sfc")
    Path(out).write_text("earlier")
    assert_refused_on_a_full_disk("score", "m.sfc", "parts", "-o", out)
    assert sorted(path.name for path in Path().iterdir()) == ["m.sfc", out, "parts"]
    assert Path(out).read_text() == "earlier"


def test_a_full_disk_under_workers_leaves_no_folder(run, table):
    write_parts(table)
    run(f"fit parts --label label {FLAGS[0]} -o m.sfc")
    assert_refused_on_a_full_disk("score", "m.sfc", "parts", "-o", "out", "--workers", "1")
    assert sorted(path.name for path in Path().iterdir()) == ["m.sfc", "parts"]
