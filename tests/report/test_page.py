import html
import sys
import warnings

import matplotlib
import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import Policy, Query, fit_of
from surefloor.certificate.cutoffs import span_text
from surefloor.certificate.promise import floor_text
from surefloor.checks.evidence import Evidence
from surefloor.data.batches import in_memory
from surefloor.data.labels import Labels
from surefloor.data.text import share_text
from surefloor.report.result import report_batches
from surefloor.report.wording import floor_percent
from tests.report.cases import MAKERS, ODD_NAMES, Page, case, labelled_report, scored


# Between them, these draw every chart.
@pytest.mark.parametrize("name", ["risk", "grid", "lipschitz 2", "realizable"])
def test_a_page_is_self_contained(name):
    page = Page(labelled_report(name).html)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert all(link.startswith(("#", "data:")) for link in page.links)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.usefixtures("unrendered")
def test_every_kind_shows_its_promise_and_the_librarys_numbers(name):
    made = case(name)
    result = made.report()
    certificate, page = made.certificate, Page(result.html)
    assert result.audit == sf.audit(certificate, made.new, made.y, **made.given, **made.about)
    conditions = certificate._fit.header.conditions
    for words in (str(certificate.guarantee), *conditions, result.audit.summary):
        assert page.text.count(words) == 1
    assert all(note[1:] in page.text for note in certificate.notes)
    if certificate.target is not None and not made.about:
        decided = certificate.decide(made.new, **made.given)
        accepted = (decided["decision"] == "accept").sum()
        assert (accepted == 0) == (name in ("nothing accepted", "campaign with no labels"))
        left = f"The rest ({share_text(len(decided) - accepted, len(decided))})"
        assert (left if accepted else "Every row goes") in page.first
        for reason, count in decided["reason"].value_counts().rows():
            assert not reason or page.row(reason.capitalize())[1] == f"{count:,}"


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.usefixtures("unrendered")
def test_every_kind_works_without_labels_and_without_rows(name):
    made = case(name)
    bare, unlabelled = (
        sf.report(made.certificate),
        sf.report(made.certificate, made.new, **made.given, **made.about),
    )
    assert bare.audit is None
    assert unlabelled.audit.verdict == "no labels"
    assert "New rows" not in Page(bare.html).text
    assert "without labels" in Page(unlabelled.html).text
    assert "Of those, right" not in bare.html + unlabelled.html
    assert "Observed accuracy" not in bare.html + unlabelled.html


@pytest.mark.usefixtures("unrendered")
def test_sections_come_in_order():
    text = Page(case("reversed groups").report().html).text
    titles = ["Automatic decisions", "Decided automatically", "Left to a person", "Weak segments"]
    titles += ["The floor at each score", "Not promised", "holds only if", "Sign-off", "Appendix"]
    titles += ["By group", "Why rows go", "How much each target", "What an average would hide"]
    places = [text.index(title) for title in titles]
    assert places == sorted(places)


@pytest.mark.usefixtures("unrendered")
def test_the_group_table_shows_names_as_typed_and_the_librarys_numbers():
    made, page = case("reversed groups"), Page(case("reversed groups").report().html)
    certificate, by = made.certificate, made.given["by"]
    accepted = certificate.accept(made.new, by=by)
    assert "script" not in page.tags
    for name in ODD_NAMES:
        _, rows, share, right, highest = page.row(name)
        scores = next(row[2] for row in page.rows if row[:2] == ["all together", name])
        assert rows == f"{(by == name).sum():,}"
        assert share == f"{accepted[by == name].mean():.1%}"
        assert right == share_text(made.y[accepted & (by == name)].mean(), 1, 2)
        assert highest == f"{float(floor_text(certificate.floor([0.0], by=name)[0])):.2%}"
        threshold = float(scores.removesuffix(" or less"))
        assert certificate.accept([threshold, threshold * 1.002], by=name).tolist() == [True, False]


def test_class_names_stay_text_inside_the_charts():
    page = Page(labelled_report("risk").html)
    assert all(f"Floor for “{name}”" in page.text for name in ODD_NAMES[1:])


@pytest.mark.usefixtures("unrendered")
def test_without_rows_the_share_is_that_of_the_fit(rng):
    score, right = scored(rng, 3000)
    certificate = sf.certify_scores(score, right, target=0.9)
    page = Page(sf.report(certificate).html)
    assert page.row("all together")[-1] == f"{certificate.accept(score).mean():.1%}"
    assert "Shares are of the fit’s rows" in page.first
    exact = sf.average_guarantee(score, right, target=0.9).accept(score).mean()
    shown = float(page.row("Average guarantee (approximate)")[0].removesuffix("%")) / 100
    assert shown == pytest.approx(exact, abs=0.011)  # one slice of the profile


def test_each_label_of_a_risk_score_is_compared_on_its_own_rows():
    made, page = case("risk"), Page(labelled_report("risk").html)
    accepted, predicted = made.certificate.accept(made.new), made.certificate.predict(made.new)
    shown = [row[1:] for row in page.rows if row[:1] == ["Floors"]]
    for label, cells in zip(ODD_NAMES[1:], shown, strict=True):
        rows = accepted & (predicted == label)
        assert cells == [f"{rows.mean():.1%}", share_text((made.y[rows] == label).mean(), 1, 2)]


@pytest.mark.usefixtures("unrendered")
def test_a_failed_audit_is_said_first_and_marks_its_group():
    made = case("reversed groups")
    y = made.y & ((made.given["by"] != "$x^$") | (np.arange(len(made.y)) % 3 > 0))
    result = sf.report(made.certificate, made.new, y, **made.given)
    page = Page(result.html)
    assert "(the worst: group '$x^$'" in page.first
    assert page.row("$x^$ failed")
    assert page.row(ODD_NAMES[0])


@pytest.mark.usefixtures("unrendered")
def test_the_rows_of_the_fit_earn_no_pass(rng):
    rows = scored(rng, 2000)
    certificate = sf.certify_scores(*rows, target=0.9)
    with pytest.warns(sf.SurefloorWarning, match="used for the fit"):
        assert "shows nothing" in sf.report(certificate, *rows).html


@pytest.mark.parametrize("name", ["margin", "realizable"])
@pytest.mark.usefixtures("unrendered")
def test_held_rows_are_disclosed_at_the_top(name):
    assert "Privacy: this certificate holds" in Page(case(name).report().html).first


def test_neither_batching_nor_matplotlib_settings_change_a_byte(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # importing it now fails
    made, expected = case("lipschitz 2"), labelled_report("lipschitz 2").html
    parts = [
        Evidence(Query(made.new[rows]), made.y[rows])
        for rows in (slice(250, None), slice(0, 0), slice(250))
    ]
    policy = Policy.of(fit_of(made.certificate))
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "axes.facecolor": "red"}):
        before = dict(matplotlib.rcParams.copy())
        assert report_batches(policy, in_memory(*parts), 0.05).html == expected
        assert dict(matplotlib.rcParams.copy()) == before


def test_a_million_rows_in_a_thousand_groups_stay_small(rng):
    names = np.array([f"{'<long & odd>' * 8} {group}" for group in range(1000)], dtype=object)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurefloorWarning)
        certificate = sf.certify_scores(*scored(rng, 5000), by=np.tile(names, 5), target=None)
    by = Labels.coded(list(names), np.arange(10**6) % 1000)
    result = sf.report(certificate, *scored(rng, 10**6), by=by)
    assert len(result.html.encode()) < 2_000_000
    assert all(f"<td>{html.escape(name)}</td>" in result.html for name in names[::99])


def test_saving_and_the_notebook_hold_the_same_page(tmp_path):
    result = labelled_report("risk")
    result.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == result.html.encode()
    assert html.unescape(result._repr_html_().split('srcdoc="')[1].split('"')[0]) == result.html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [True]}, "y= describes new rows"),
        ({"new": []}, "has no rows"),
        ({"alpha": 5}, "alpha"),
        ({"certificate": "model.sfc"}, "surefloor.load"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.report(**{"certificate": case("scores").certificate} | arguments)


def test_numbers_never_flatter():
    assert [floor_percent(f) for f in (0.94999, 0.95, 0.0)] == ["94.99%", "95.00%", "0.00%"]
    assert [share_text(n, 10**6) for n in (1, 10**6 - 1)] == ["under 0.1%", "over 99.9%"]
    assert span_text((0.99999912341, np.inf)) == "0.9999991235 or more"
    assert span_text((-np.inf, -12.345678)) == "-12.346 or less"
