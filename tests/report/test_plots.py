import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import surefloor as sf
from surefloor.certificate import Policy, fit_of
from surefloor.report.score_axis import ScoreAxis
from surefloor.report.survey import FACTORS
from surefloor.scores.view import StepView
from tests.report.cases import ODD_NAMES, case, scored


@pytest.fixture
def ax():
    return Figure().add_subplot()


def axis_of(certificate):
    return ScoreAxis.of(Policy.of(fit_of(certificate)).view(StepView))


def stairs(ax):
    return [line.get_data() for line in ax.lines if line.get_drawstyle() == "steps-post"]


def test_the_steps_and_the_accepted_region_are_the_certificates(ax):
    made = case("reversed groups")
    certificate, name = made.certificate, ODD_NAMES[1]
    assert sf.plots.floors(certificate, group=name, ax=ax) is ax
    places = axis_of(certificate).place(-made.new)
    inside = (places > 0) & (places < 0.99)
    ceiling, floor = (
        values[np.searchsorted(cuts, places[inside], "right") - 1] for cuts, values in stairs(ax)
    )
    assert np.array_equal(floor, certificate.floor(made.new[inside], by=name))
    assert np.array_equal(ceiling, certificate.ceiling(made.new[inside], by=name))
    (region,) = ax.patches
    assert np.array_equal(places >= region.get_x(), certificate.accept(made.new, by=name))


def test_scores_that_crowd_near_one_are_spread_out(ax, rng):
    score = np.minimum(1 - 10 ** rng.uniform(-9, -1, 4000) + 1e-7, 1)  # a quarter are exactly 1
    certificate = sf.certify_scores(score, rng.random(4000) < score)
    sf.plots.floors(certificate, ax=ax)
    places = axis_of(certificate).place(np.quantile(score, [0.2, 0.5, 1]))
    assert places == pytest.approx([0.2, 0.5, (score < 1).mean()], abs=0.02)
    ticks = [float(label.get_text()) for label in ax.get_xticklabels()]
    assert len(ticks) >= 4
    assert ticks == sorted(set(ticks))


@pytest.mark.parametrize("score", [[0.5], [-1e308, 0, 1e308], [0, 5e-324], [1, 1 + 2**-52]])
def test_degenerate_scores_still_show_their_floor(ax, score):
    certificate = sf.certify_scores(np.repeat(score, 200), np.ones(200 * len(score), bool))
    sf.plots.floors(certificate, ax=ax)
    assert stairs(ax)[1][1][-1] == certificate.floor([max(score)])[0]


@pytest.mark.parametrize("name", ["reversed groups", "risk", "lipschitz 1"])
def test_acceptance_counts_the_floors(ax, name):
    made = case(name)
    sf.plots.acceptance(made.certificate, made.new, ax=ax, **made.given)
    floor, (targets, shares) = (
        made.certificate.floor(made.new, **made.given),
        ax.lines[0].get_data(),
    )
    assert np.array_equal(shares, (floor >= targets[:, None]).mean(axis=1))


def test_acceptance_without_rows_counts_those_of_the_fit(ax, rng):
    risk, y = scored(rng, 2000)
    certificate = sf.certify(risk, y, sf.Monotone(), target=None)
    targets, shares = sf.plots.acceptance(certificate, ax=ax).lines[0].get_data()
    assert np.array_equal(shares, (certificate.floor(risk) >= targets[:, None]).mean(axis=1))


def test_sensitivity_agrees_with_breakdown(ax):
    made = case("lipschitz 2")
    predictions = made.certificate.predict(made.new)
    sf.plots.sensitivity(made.certificate, made.new, predictions=predictions, ax=ax)
    breakdown = made.certificate.breakdown(made.new)
    expected = [(breakdown >= factor).mean() for factor in FACTORS]
    assert [bar.get_height() for bar in ax.patches] == expected
    assert expected[0] > expected[-1]


def test_the_distribution_holds_every_row(ax):
    made = case("lipschitz 3")
    sf.plots.distribution(made.certificate, made.new, ax=ax)
    floor, shares = made.certificate.floor(made.new), [bar.get_width() for bar in ax.patches]
    assert sum(shares) == pytest.approx(1)
    assert shares[2] == ((floor >= 0.5) & (floor < 0.7)).mean()


@pytest.mark.parametrize("name", ["margin", "lipschitz 2"])
def test_the_map_without_rows_has_each_label_on_its_own_side(ax, name):
    pixels = sf.plots.feature_map(case(name).certificate, ax=ax).images[0].get_array()
    blueness = ((pixels[..., 2] - pixels[..., 0]) * pixels[..., 3]).sum(axis=0)
    assert blueness[: len(blueness) // 3].sum() > 0 > blueness[-len(blueness) // 3 :].sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "shown"), [("$x^$", "$x^$"), (ODD_NAMES[2], "_\\u732b & co")])
def test_odd_names_draw_without_mathtext_or_missing_glyphs(ax, name, shown):
    sf.plots.average(case("risk").certificate, label=name, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert shown in ax.get_legend().get_title().get_text()


@pytest.mark.parametrize(
    ("plot", "name", "arguments", "message"),
    [
        ("floors", "margin", {}, "feature_map"),
        ("floors", "scores", {"group": "a"}, "no groups"),
        ("floors", "reversed groups", {"group": "a"}, "pass one of"),
        ("average", "no target", {}, "target="),
        ("average", "risk", {"label": "a"}, "pass one of"),
        ("acceptance", "margin", {}, "new="),
        ("feature_map", "lipschitz 3", {}, "one or two features"),
        ("sensitivity", "scores", {"new": [0.5]}, "Lipschitz"),
    ],
)
def test_a_plot_that_does_not_apply_says_what_to_do(plot, name, arguments, message):
    with pytest.raises(sf.InputError, match=message):
        getattr(sf.plots, plot)(case(name).certificate, **arguments)
