"""Pages and plots for rows in units or sampled by label, one peak, updates and the monitor."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import surefloor as sf
from surefloor.certificate import Policy, fit_of
from surefloor.certificate.cutoffs import span_text
from surefloor.data.text import share_text
from surefloor.report.score_axis import ScoreAxis
from surefloor.scores.view import StepView
from tests.report.cases import Page, case, people


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def watch():
    """Three good batches, then two in which one group is often wrong."""
    rng, watch = np.random.default_rng(0), None
    for batch in range(5):
        score, right, by = people(rng, 1000)
        if batch >= 3:
            right &= (by["sex"] == "M") | (by["region"] != "south") | (rng.random(1000) < 0.6)
        watch = sf.monitor(case("columns").certificate, score, correct=right, by=by, since=watch)
    return watch


@pytest.mark.usefixtures("unrendered")
def test_rows_in_units_are_counted_once():
    text = Page(case("units").report().html).text
    assert "Audit on 1,000 new rows" in text
    assert "1,000 units with labels" in text
    assert "One row of each unit was counted" in text


@pytest.mark.usefixtures("unrendered")
@pytest.mark.filterwarnings("ignore:the score distribution has shifted")
def test_sampled_rows_are_weighted_in_every_share(ax):
    made = case("sampled")
    weights = np.where(made.y == "legit", 10, 1)
    share = np.average(made.certificate.accept(made.new), weights=weights)
    page = Page(made.report().html)
    text, legit = page.text, made.certificate.accept(made.new) & (made.new < 0.3)
    assert f"The rest ({share_text(1 - share, 1)})" in text
    assert page.row("“legit”")[2] == share_text(np.average(legit, weights=weights), 1)
    assert "Mean of floors, as sampled" in text
    assert "What an average would hide" not in text

    with pytest.warns(sf.SurefloorWarning, match="not fitted for this target"):
        sf.plots.acceptance(made.certificate, made.new, made.y, target=0.9, **made.about, ax=ax)
    reaching = np.average(made.certificate.floor(made.new) >= 0.9, weights=weights)
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(reaching)

    ax = sf.plots.floors(
        made.certificate, made.new, made.y, **made.about, ax=Figure().add_subplot()
    )
    places, fraud = next(line for line in ax.lines if line.get_marker() == "o").get_data()
    view = Policy.of(fit_of(made.certificate)).view(StepView)
    # The risk is the true chance of fraud. As sampled, its odds are ten times as high.
    assert np.abs(fraud - ScoreAxis.of(view).score(np.array(places))).mean() < 0.04


@pytest.mark.usefixtures("unrendered")
def test_one_peak_shows_both_ends_of_what_is_accepted_and_no_ceiling(ax):
    made = case("unimodal")
    page = Page(made.report().html)
    low, high = map(float, next(r[2] for r in page.rows if r[1:2] == ["a"]).split(" to "))
    scores = [low - 0.001, low, high, high + 0.001]
    assert made.certificate.accept(scores, by=["a"] * 4).tolist() == [False, True, True, False]
    assert "ceiling" not in page.text
    sf.plots.floors(made.certificate, ax=ax)
    (floor,) = (line for line in ax.lines if line.get_linewidth() == 2)
    assert floor.get_ydata()[-1] < 0.8 < 0.9 < floor.get_ydata().max()
    assert span_text((0.123451, 0.123452)) == "0.123451 to 0.123452"


def test_a_combination_of_groups_is_drawn_by_its_values(ax):
    sf.plots.floors(case("additive").certificate, group=("M", "isles"), ax=ax)
    assert "sex=M, region=isles" in ax.get_legend().get_title().get_text()


def test_a_campaign_shows_its_labels_and_never_takes_the_pool_for_labelled_rows(ax, rng):
    pool = rng.random(3000)
    cert = sf.start(pool, target=0.9, budget=400)
    bare = Page(sf.report(cert).html)
    assert "0 labels so far, of a budget of 400" in bare.text
    assert "svg" not in bare.tags
    while len(rows := cert.pick(pool)):
        cert = cert.update(pool[rows], pool[rows] > 0.3, ids=rows)
    text = (page := Page(sf.report(cert).html)).text
    assert f"{cert.guarantee.rows} labels so far" in text
    assert page.row("all together")[-1] == f"{cert.accept(pool).mean():.1%}"
    assert "Shares are of the unlabelled pool" in text
    assert "Labels spent" in text
    assert "Observed, fit’s rows" not in text
    assert "What an average would hide" not in text
    with pytest.raises(sf.InputError, match="plain random sample"):
        sf.plots.average(cert, ax=ax)


def test_the_monitors_evidence_is_drawn_from_its_result_or_its_file(watch, ax, tmp_path):
    watch.save(tmp_path / "watch.json")
    lines = sf.plots.evidence(tmp_path / "watch.json", ax=ax).lines
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names[:2] == ["All accepted rows", "sex=F, region=south"]
    batches, evidence = lines[1].get_data()
    assert batches[np.argmax(evidence >= 1)] == watch.alarms[0].raised == 4
    with pytest.raises(sf.InputError, match="no accepted row"):
        sf.plots.evidence(sf.monitor(case("scores").certificate, [0.5]), ax=ax)


@pytest.mark.usefixtures("unrendered")
def test_an_alarm_heads_the_page_of_its_own_certificate_only(watch):
    page = Page(sf.report(case("columns").certificate, monitor=watch).html)
    assert page.text.index("Do not rely") < page.text.index(watch.summary)
    assert "alarm since batch 4 (group 'sex=F, region=south')" in page.first
    assert page.row("group 'sex=F, region=south'")[0].startswith("batch 4")
    with pytest.raises(sf.InputError, match="another certificate"):
        sf.report(case("additive").certificate, monitor=watch)
