"""`surefloor show`."""

import json

import numpy as np
import polars as pl

import surefloor as sf
from tests.cli.conftest import FIT


def test_users_text_never_becomes_markup_or_control_codes(run, tables):
    hostile = "[red]\x1b[2J\nfake"
    tables[0].with_columns(site=pl.lit(hostile)).write_csv("fit.csv")
    run(f"{FIT} --by site --model-id '{hostile}'")
    shown = run("show m.sfc --verbose").out
    assert shown.count(r"[red]\x1b[2J\nfake") == 3
    assert "\x1b" not in shown


def test_it_prints_each_groups_threshold(run, rng):
    score, site = rng.random(6000), np.repeat(["big", "small"], [5990, 10])
    cert = sf.certify_scores(-score, rng.random(6000) < score, by=site, reverse=True, target=0.8)
    cert.save("m.sfc")
    big, small = json.loads(run("show m.sfc --json").out)["thresholds"]
    edge = big["highest"]
    assert cert.accept([edge, np.nextafter(edge, 1)], by="big").tolist() == [True, False]
    assert (big["lowest"], small["accepts"]) == (None, False)
    assert f"big    {edge!r} or less" in run("show m.sfc --verbose").out
    verdict, _, _, big, small = run("show m.sfc").out.splitlines()[:5]
    assert verdict == "Automatic decisions are at least 80% accurate, if the conditions hold."
    assert edge - 1e-4 < float(big.split()[3]) < edge
    assert small.split() == ["all", "together", "small", "none", "–", "0%"]
    assert f'<td style="text-align:left">{big.split()[3]} or less' in cert._repr_html_()
