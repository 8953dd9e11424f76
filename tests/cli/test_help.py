"""`--help`."""

import re
import subprocess
import sys


def test_the_list_of_commands_loads_neither_polars_nor_numpy():
    program = (
        "import sys; from surefloor.cli import main; main(['--help']);"
        "sys.exit('polars' in sys.modules or 'numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "monitor" in done.stdout) == (0, True)


def test_fit_opens_with_the_main_job_and_ends_with_the_paper(run):
    flags = re.findall(r"^. [ *]*(--[a-z-]+) ", run("fit --help").out, re.MULTILINE)
    flags = list(dict.fromkeys(flags))
    assert flags[:6] == ["--label", "--correct", "--score", "--prediction", "--target", "--out"]
    assert flags.index("--lipschitz") > flags.index("--json") > flags.index("--workers")
