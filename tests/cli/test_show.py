"""`surefloor show`."""

import polars as pl

from tests.cli.conftest import FIT


def test_users_text_never_becomes_markup_or_control_codes(run, tables):
    hostile = "[red]\x1b[2J\nfake"
    tables[0].with_columns(site=pl.lit(hostile)).write_csv("fit.csv")
    run(f"{FIT} --by site --model-id '{hostile}'")
    shown = run("show m.sfc").out
    assert shown.count(r"[red]\x1b[2J\nfake") == 2
    assert "\x1b" not in shown
