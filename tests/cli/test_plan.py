"""`surefloor plan`."""

import json

import surefloor as sf


def test_plan_with_and_without_a_table(run, tables):
    assert "59 rows" in run("plan").out
    assert (
        json.loads(run("plan --target 0.99 --groups 4 --json").out)["rows_needed"]
        == sf.plan(target=0.99, groups=4).rows_needed
    )
    fit = tables[0]
    planned = run("plan fit.csv --label label --prediction prediction --score score").out
    assert planned.strip() == str(sf.plan(fit["score"], fit["label"] == fit["prediction"]))
