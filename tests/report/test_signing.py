"""What the signer of a page reads first and last, and the groups that accept nothing."""

import datetime
import hashlib
import re
from importlib.metadata import version

import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import as_certificate, fit_of
from tests.report.cases import Page, case, scored

pytestmark = pytest.mark.usefixtures("unrendered")


def opening(report):
    return Page(re.search("<h1.*</h1>", report.html)[0]).text


def with_columns(certificate, **columns):
    return as_certificate(fit_of(certificate).with_header(columns=tuple(columns.items())))


@pytest.mark.parametrize(
    ("name", "columns", "verdict", "words"),
    [
        ("scores", {"score": ("<b>",)}, "at least 95% accurate", "Cut-off on “<b>”"),
        ("columns", {}, "at least 90%", "given the score and the group (sex, region)"),
        ("reversed groups", {"by": ("site",)}, "at least 90%", "Group “site”"),
        ("logits per class", {}, "(90% to 95%)", "Cut-off on the model’s probability"),
        ("several scores", {}, "at least 90%", "ranking score combines margin and agreement"),
        ("meaning", {}, "at least 95%", "the label is in the top 3"),
        ("units", {}, "counting each unit equally", "Units are independent"),
        ("realizable", {}, "at least 95%", "It holds for certain"),
        ("no target", {}, "has no target", "Every row goes to a person"),
        ("nothing accepted", {}, "Nothing is decided", "Every row goes to a person"),
        ("campaign with no labels", {}, "Nothing is decided", "0 labels so far"),
    ],
)
def test_the_first_page_has_a_short_verdict_and_its_basis(name, columns, verdict, words):
    report = sf.report(with_columns(case(name).certificate, **columns))
    assert verdict in opening(report)
    assert len(opening(report).split()) <= 16
    assert words in Page(report.html).first


def test_classes_are_shown_apart_and_proven_only_where_the_floors_are_given_them(rng):
    (score, right), (new, y) = scored(rng, 4000), scored(rng, 2000)
    said, new_said = (rng.choice(["approve", "decline"], n, p=[0.3, 0.7]) for n in (4000, 2000))
    for per_class, name, proven in (
        (False, "of which “approve”", "not proven alone"),
        (True, "“approve”", "at least 90%"),
    ):
        cert = sf.certify_scores(score, right, predictions=said, per_class=per_class, target=0.9)
        page = Page(sf.report(cert, new, correct=y, predictions=new_said).html)
        approved = cert.accept(new, predictions=new_said) & (new_said == "approve")
        assert page.row(name)[1:] == [proven, f"{approved.mean():.1%}", f"{y[approved].mean():.2%}"]
    assert "add all predicted classes together" in Page(case("scores").report().html).first


def test_many_classes_are_condensed_and_the_appendix_has_every_cutoff():
    said = np.arange(4000) % 20
    cert = sf.certify_scores(1 + said, said >= 0, predictions=said, per_class=True, target=0.9)
    page = Page(sf.report(cert).html)
    assert page.row("14 more classes") == ["see appendix", "at least 90%", "70.0%"]
    assert [page.row(f"“{label}”")[0] for label in range(20)] == [
        f"{1 + label} or more" for label in range(20)
    ]


def test_the_first_page_names_the_weak_segments_of_the_fit_and_of_the_audit():
    row = np.arange(3000)
    source, ones = np.array(["fax", "web", "app", "post"])[row % 4], np.ones(3000)
    right, context = (source != "fax") | (row % 3 > 0), {"source": source}
    cert = sf.certify_scores(ones, right, context=context, target=0.9)
    later, site = right & ((source != "app") | (row % 5 > 0)), np.where(row % 5 == 1, "x", "y")
    score = np.where(site == "x", 0.5, 1)
    report = sf.report(cert, score, later, context=context, slices=context | {"site": site})
    first = Page(report.html).first
    assert first.count("66.7% right in 750 high-scoring rows where source is 'fax'") == 1
    assert "75.0% right in 600 high-scoring rows where source is 'app'" in first
    assert "Any decision for 0% of rows where site is 'x', but 75.0% of the rest" in first
    assert report.audit.hidden in first


def test_a_refuted_campaign_says_so_first():
    pool = np.linspace(0, 1, 2000)
    with pytest.raises(sf.AssumptionRefuted) as refuted:
        sf.start(pool, target=0.9).update(pool, pool < 0.2, ids=np.arange(2000))
    report = sf.report(refuted.value.certificate)
    assert opening(report).startswith("Do not use")
    assert "Proven accuracy" not in report.html


@pytest.mark.filterwarnings("ignore:the score distribution has shifted")
def test_it_is_withdrawn_when_the_promise_fails_but_not_for_a_slice():
    made = case("scores")
    every_third = np.arange(len(made.y)) % 3 == 0
    failed = sf.report(made.certificate, made.new, made.y & every_third)
    assert opening(failed).startswith("Do not rely")
    assert "Proven accuracy" not in failed.html
    sliced = sf.report(
        made.certificate, np.ones(2000), np.arange(2000) >= 30, slices=np.arange(2000) // 100
    )
    assert sliced.audit.verdict == "failed"
    assert opening(sliced).endswith("if the conditions hold. Some segments fall short.")


def test_the_block_to_sign_says_what_is_signed(tmp_path):
    made = case("scores")
    made.certificate.save(tmp_path / "cert")
    before, report = datetime.date.today(), made.report(name="<i>week 3</i>.csv")
    block = Page(report.html).first.partition("Sign-off")[2]
    fingerprint = hashlib.sha256((tmp_path / "cert").read_bytes()).hexdigest()
    data = "<i>week 3</i>.csv; 2,000 rows with labels"
    for words in (
        fingerprint,
        data,
        f"surefloor {version('surefloor')}",
        "Signature",
    ):
        assert words in block
    assert str(before) in block or str(datetime.date.today()) in block


def test_groups_that_accept_nothing_are_called_out_with_what_they_lack():
    def fitted(sizes):
        names = np.repeat(list(sizes), list(sizes.values()))
        wrong_every = np.select([names == "close", names == "poor"], [12, 4], 10**6)
        right = np.arange(1, len(names) + 1) % wrong_every > 0
        return sf.certify_scores(np.ones(len(names)), right, by=names, target=0.9)

    sizes = {"fine": 500, "tiny": 20, "close": 600, "poor": 500}
    page = Page(sf.report(fitted(sizes)).html)
    assert "every row of “close”, “poor” and 1 more" in page.first
    page.rows.reverse()  # the table of idle groups comes after that of all groups
    assert page.row("poor")[-1] == "no sign that more would help"
    tiny, close = (int(re.sub(r"\D", "", page.row(name)[-1])) for name in ("tiny", "close"))

    def accepts(name, more):
        return fitted(sizes | {name: sizes[name] + more}).accept([1.0], by=[name])[0]

    assert accepts("tiny", tiny)
    assert not accepts("tiny", tiny - 1)
    assert accepts("close", 2 * close)
    assert not accepts("close", close // 3)
    assert "accept nothing" not in sf.report(case("unimodal").certificate).html


def test_groups_that_share_their_evidence_get_no_estimate():
    page = Page(sf.report(case("additive").certificate).html)
    assert page.row("sex=M, region=isles")[0] == "0"
    assert "share their evidence" in page.text
    assert "Labels lacking" not in page.text
    assert "floors of its own" not in page.text


def test_a_condition_has_an_exception_only_where_the_guarantee_allows_for_it():
    score = np.linspace(0, 1, 400)
    plain = sf.certify_scores(score, score > 0.1, target=0.5)
    units = sf.certify_scores(score, score > 0.1, target=0.5, unit=np.arange(400))
    pages = [Page(sf.report(one).html).first for one in (plain, units)]
    assert ["named as one unit" in page for page in pages] == [False, True]


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
@pytest.mark.parametrize("outcome", ["y", "correct"])
def test_the_first_page_says_what_gets_through_and_what_no_model_would_do(rng, outcome):
    risk = rng.random(8000)
    y = np.where(rng.random(8000) < 0.02 + 0.12 * risk, "ill", "well")
    cert = sf.certify(risk[:4000], y[:4000], sf.Monotone("ill"), target=0.9)
    risk, y = risk[4000:], y[4000:]
    given = {"y": y, "correct": y == cert.predict(risk)}
    report = sf.report(cert, risk, **{outcome: given[outcome]})
    cleared = cert.accept(risk)[y == "ill"]
    first = Page(report.html).first
    assert f"{cleared.mean():.1%} of the rows that are truly “ill” ({cleared.sum()} of" in first
    assert f"always answering “well” would be right for {np.mean(y == 'well'):.1%}" in first
    top = first.partition("Audit on")[0]
    assert "Always answering “well”" in top
    assert f"({cleared.sum()} of {cert.accept(risk).sum():,})" in first
    assert report.audit.hidden_share > 0.25
    assert "subgroup" not in first
    assert "Not measured" in Page(sf.report(cert).html).first


@pytest.mark.parametrize("per_class", [False, True])
def test_of_many_classes_the_weakest_are_named(per_class):
    said = np.repeat(np.arange(20), np.arange(20, 0, -1) * 20 + 100)
    ones = np.ones(len(said))
    cert = sf.certify_scores(ones, ones, predictions=said, per_class=per_class, target=0.9)
    right = (said < 18) | (np.arange(len(said)) % 10 > 0)
    first = Page(sf.report(cert, ones, correct=right, predictions=said).html).first
    assert all(words in first for words in ("“18”", "“19”", "named are the weakest"))


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_the_first_page_says_what_the_guard_lowered():
    said = np.where(np.arange(4000) < 80, "odd", np.arange(4000) % 3)
    cert = sf.certify_scores(np.ones(4000), said != "odd", predictions=said, target=0.9)
    (lowered,) = fit_of(cert).lowerings
    assert lowered in Page(sf.report(cert).html).first


def test_a_small_class_is_shown_by_its_counts_and_raises_no_alarm():
    said = np.where(np.arange(2000) < 7, 9, np.arange(2000) % 3)
    ones = np.ones(2000)
    cert = sf.certify_scores(ones, ones, predictions=said, target=0.9)
    truth = np.where(np.arange(2000) == 0, 8, said)
    page = Page(sf.report(cert, ones, truth, predictions=said).html)
    assert page.row("of which “9”")[-1] == "6 of 7"
    assert "got the wrong label" not in page.first
    assert "lways answering" not in page.first


def test_whole_units_are_named_and_those_with_no_rows_are_not_forgotten():
    unit = np.arange(900) // 3
    cert = sf.certify_scores(np.ones(900), unit >= 0, unit=unit, whole=True, target=0.9)
    cert = with_columns(cert, unit=("invoice",))
    first = Page(sf.report(cert, np.ones(900), np.arange(900) > 1, unit=unit).html).first
    assert "A unit is all the rows with the same “invoice”" in first
    assert "100% of the new units were decided automatically" in first
    assert "(1 of 300)" in first
    assert "finds nothing gets no decision" in first


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_a_weak_top_is_said_beside_the_verdict():
    row = np.arange(8000)
    cert = sf.certify_scores(row / 8000, (row < 7900) | (row % 5 > 0), target=0.9)
    top = Page(sf.report(cert).html).first.partition("Audit")[0]
    assert "speaks against the conditions" in top
    assert "speaks against" not in Page(sf.report(case("scores").certificate).html).first


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_a_limit_on_misses_is_a_promise_that_the_page_does_not_take_back(rng):
    risk = rng.random(4000)
    ill = rng.random(4000) < 0.02 + 0.12 * risk
    cert = sf.certify(risk, ill, sf.Monotone(True), target=0.9, max_miss={True: 0.1})
    first = Page(sf.report(cert).html).first
    assert "Also promised. Limit on misses, as an average: at most 10%" in first
    assert "rare cases are caught beyond the limit above" in first


def test_a_cascade_has_its_total_on_the_first_page_and_its_routes_in_the_appendix(rng):
    models = {name: scored(rng, 4000) for name in ("small", "large")}
    chain = sf.cascade(models, target=0.9).certificate
    new = {name: scored(rng, 2000)[0] for name in models}
    page = Page(sf.report(chain, new).html)
    assert f"{chain.accept(new).mean():.1%} of the new rows were decided" in page.first
    (route,) = fit_of(chain).routes
    assert route in page.text
    assert route not in page.first


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_a_class_that_mostly_slips_through_is_said_beside_the_verdict():
    row = np.arange(4000)
    y = np.where(row % 40 == 0, "ill", "well")
    cert = sf.certify(row / 4000, y, sf.Monotone("ill"), target=0.9)
    cleared = cert.accept(row / 4000)[y == "ill"][:50].mean()
    top = Page(sf.report(cert, row[:2000] / 4000, y[:2000]).html).first.partition("Audit")[0]
    assert cleared == 1
    assert "100% of the true “ill” cases got the wrong label" in top
