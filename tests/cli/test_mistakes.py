"""What every command makes of a mistake."""

from pathlib import Path

import pytest

from tests.cli.conftest import FIT


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit fit.csv --label lable --score score --prediction prediction -o m.sfc", "'label'"),
        ("fit fit.csv --label label --score score -o m.sfc", "--prediction"),
        ("fit fit.csv --label label --score score --prediction label -o m.sfc", "also given as"),
        (
            "fit fit.csv --label site --score score --prediction prediction -o m.sfc",
            "nothing in common",
        ),
        ("fit fit.csv --label site --features 's*' --lipschitz 1 -o m.sfc", "also given as"),
        ("fit fit.csv --label label --features score -o m.sfc", "--lipschitz"),
        ("fit fit.csv --label label --features score --lipschitz 1 --by site -o m.sfc", "--by"),
        (
            "fit fit.csv --label label --proba z_ -o m.sfc",
            "line 2 of fit.csv does not hold probabilities",
        ),
        ("fit absent.csv --label label --proba p_ -o m.sfc", "absent.csv"),
        ("fit --label label --proba p_ -o m.sfc", "TABLE"),
        (f"{FIT} --proba p_", "exactly one of"),
        (f"{FIT} --target 95", "pass 0.95"),
        (f"{FIT} --target ant=0.9", "'bee', 'cat'"),
        (f"{FIT} --delta many", "--delta"),
        (f"{FIT} --tagret 0.9", "--tagret"),
        (f"{FIT} --reference new.csv", "--features"),
        (FIT.replace("m.sfc", "./fit.csv"), "would change the input"),
        (FIT.replace("m.sfc", "absent/m.sfc"), "folder does not exist"),
        ("score m.sfc new.csv -o new.csv", "would change the input"),
        ("score m.sfc new.csv -o link.csv", "would change the input"),
        ("score m.sfc new.csv -o out.doc", "format"),
        ("score m.sfc new.csv -o out.csv --by site", "not --by"),
        ("score new.csv m.sfc -o out.csv", "not a surefloor certificate"),
        ("audit m.sfc new.csv --alpha 5", "--alpha"),
        ("audit m.sfc new.csv --by label", "also given as --by"),
        ("plan --groups 0", "--groups"),
        ("fir", "fir"),
    ],
)
def test_a_mistake_gets_one_clear_error_and_changes_no_file(run, tables, command, message):
    Path("m.sfc").write_bytes(b"an earlier certificate")
    if not command.startswith(("fit", "plan")):
        run(FIT)
    Path("link.csv").symlink_to("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (error,) = (line for line in run(command, 2).err.splitlines() if line.startswith("error: "))
    assert message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
