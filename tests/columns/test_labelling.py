"""A sheet that comes back from a labeller."""

from tests.columns.cases import PREDICTED, SCORE, Y, save


def test_a_label_that_no_row_predicts_is_named(run):
    columns = {"id": range(len(Y)), "c": PREDICTED, "s": SCORE}
    run(f"start {save('a.csv', **columns)} --label y --prediction c --score s --id id -o m.sfc")
    back = save("b.csv", y=["zebra", "ant ", *Y[2:].tolist()], **columns)
    assert "'zebra' is not among the classes" in run(f"update m.sfc {back}").err
