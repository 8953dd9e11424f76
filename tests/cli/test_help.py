"""`--help`."""

import subprocess
import sys


def test_the_list_of_commands_loads_neither_polars_nor_numpy():
    program = (
        "import sys; from surefloor.cli import main; main(['--help']);"
        "sys.exit('polars' in sys.modules or 'numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "monitor" in done.stdout) == (0, True)
