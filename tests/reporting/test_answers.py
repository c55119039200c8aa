"""What a run leads with, and how its figures and labels read."""

import html
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import (
    STUDY,
    artifacts,
    birthwt,
    client,
    customers,
    evaluate,
    from_file,
    outcome,
    predictor_for,
    real_file,
    scored_test_rows,
    whole_terms_of,
)
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import logitlab
from logitlab.base.observations import Observations
from logitlab.base.wording import shorten_apart
from logitlab.cli import explore
from logitlab.evaluation.frozen import Labelling, evaluate_frozen
from logitlab.model.odds import ratio_text
from logitlab.model.predictor import Predictor
from logitlab.reporting.printout import results_lines
from logitlab.reporting.report import report_html
from logitlab.reporting.run_charts import gains_chart
from logitlab.tables.association import cramers_v
from logitlab.tables.cells import Reading


def text_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<.*?>", " ", page)).split())


def report_of(trained):
    return text_of(report_html(trained.results, trained.model, "name", "f" * 32).decode())


def test_a_threshold_leads_with_the_decision_and_marks_it_on_the_gains_chart():
    telco = from_file(real_file("Telco-Customer-Churn.csv"), "Churn")
    trained = evaluate(*telco, "threshold.false_negative=5")
    rows = scored_test_rows(trained)
    flagged, caught = rows.predicted.sum(), (rows.predicted & rows.labels).sum()
    assert 690 < flagged < 720
    assert trained.results.verdict[0] == (
        f"Flag {flagged} of 1,409 test rows to reach 89% of those with Churn = Yes ({caught} of "
        f"374). The errors cost {flagged - caught + 5 * (374 - caught)}, against 1,870 for "
        "flagging no row and 1,035 for flagging all."
    )
    _, curve, _, cut = gains_chart(trained.results.assessment).series
    assert (cut.x, cut.y) == ([flagged / 1409], [caught / 374])
    assert np.interp(cut.x, curve.x, curve.y) == pytest.approx(cut.y, abs=0.005)
    assert "Right on" not in report_of(trained)


def test_large_costs_are_written_out():
    verdict = evaluate("dataset=pima", "threshold.false_negative=50000").results.verdict
    assert "against 2,700,000 for flagging no row" in verdict[0]
    assert "saves nothing" not in verdict[0]


def test_a_decision_that_is_no_cheaper_than_having_no_model_says_so():
    noise = ("dataset=churn_simulated", "dataset.columns=[age]", "threshold.false_positive=100")
    assert evaluate(*noise).results.verdict[0].endswith("so the model saves nothing here.")


def test_rare_events_lead_with_the_ranking_and_a_model_that_flags_nobody_says_so():
    trained = evaluate("dataset=churn_simulated", "dataset.columns=[weekly_mins_watched]")
    rows, verdict = scored_test_rows(trained), trained.results.verdict
    top = np.argsort(-rows.logits[1])[: math.ceil(len(rows.labels) / 5)]
    reached = rows.labels[top].sum() / rows.labels.sum()
    assert verdict[0].startswith(
        f"The 20% of 393 test rows that rank highest hold {reached:.0%} of those with churn = 1"
    )
    assert "flags no row" in verdict[2] and "threshold=f1" in verdict[2]
    assert "flags no row" not in str(evaluate("dataset=churn_simulated").results.verdict)


def test_a_study_leads_with_its_clearest_odds_ratios_for_readable_steps():
    frame = birthwt().assign(lwt=lambda rows: rows.lwt * 453.6)  # in grams
    trained = evaluate(STUDY, "dataset.reference.race=white", data=frame)
    fit = smf.logit("y ~ age + lwt + C(race, Treatment('white')) + smoke + ht + ui", frame).fit()

    def ratio(name, step=1):
        value, low, high = np.exp(step * np.array([fit.params[name], *fit.conf_int().loc[name]]))
        return f"{value:.2f} ({low:.2f} to {high:.2f})"

    assert fit.tvalues.drop("Intercept").abs().idxmax() == "ht"
    assert trained.results.verdict[0].startswith(
        f"The adjusted odds ratio of y = 1 is {ratio('ht')} for ht 1 against 0; "
    )
    page, printed = report_of(trained), "\n".join(results_lines(trained.results, trained.model))
    assert f"lwt per 10,000 {ratio('lwt', 10_000)}" in page
    assert f"{ratio('lwt', 10_000)}  per 10,000" in printed
    assert "race=black against white" in page and "odds ratio, on a log scale" in page
    assert "Accuracy" not in page


def test_the_odds_ratio_plot_names_the_curved_terms_that_it_leaves_out():
    page = report_of(evaluate(STUDY, "features.curves=[lwt]", data=birthwt()))
    assert "No single odds ratio describes lwt, whose" in page


@given(st.integers(-12, 12), st.booleans())
def test_no_scale_of_a_column_makes_its_odds_ratio_unreadable(power, with_twin):
    rng = np.random.default_rng(0)
    x, gap = rng.normal(size=(2, 300))
    frame = pd.DataFrame({"x": x * 10.0**power, "y": outcome(rng, x + gap)})
    if with_twin:
        frame["twin"] = (x + 1e-6 * gap) * 10.0**power
    trained = evaluate(STUDY, data=frame)
    lines = results_lines(trained.results, trained.model)
    figure = r"([\d.,]+)"
    (row,) = (line for line in lines if line.startswith("  x ") and " to " in line)
    ratio, low, high = re.search(rf"{figure} \({figure} to {figure}\)  per", row).groups()
    assert len({ratio, low, high}) == 3


@pytest.mark.parametrize(
    ("ratios", "text"),
    [
        ((1.52, 1.1, 2.094), "1.52 (1.10 to 2.09)"),
        ((1.0004, 1.0002, 1.0006), "1.00040 (1.00020 to 1.00060)"),
        ((2.8e120, 0.00123, 1e200), ">1,000,000 (0.0012 to >1,000,000)"),
        ((1.003,), "1.0030"),
    ],
)
def test_a_ratio_has_the_digits_that_it_needs(ratios, text):
    value, *limits = np.log(ratios)
    assert ratio_text(value, limits) == text


def test_a_leak_comes_before_any_score(store):
    frame = customers().assign(refunded=lambda rows: rows.y == "yes")
    run = logitlab.train(data=frame, target="y")
    sweep = logitlab.train("model.l2=0.1,1", data=frame, target="y", multirun=True)
    shown = [
        "\n".join(results_lines(run.results, run.model.model)),
        text_of(run.files["report.html"].decode()),
        client().get_run(run.id).data.tags["mlflow.note.content"],
        repr(run),
        run._repr_html_(),
        sweep._repr_html_(),
        text_of((artifacts(sweep.id) / "ranking.html").read_text()),
    ]
    for text in shown:
        assert (
            0 < text.find("Likely leak: refunded") < re.search(r"Right on|log_loss", text).start()
        )
    assert "Likely leak" in client().get_run(sweep.id).data.tags["mlflow.note.content"]


def test_the_report_says_only_what_was_done_to_missing_values():
    frame = customers()
    assert "median" not in report_of(evaluate("dataset.missing=drop", data=frame))
    frame.loc[::9, "region"], frame.loc[::70, "plan"] = None, None
    page = report_of(evaluate(data=frame))
    for way in ("the training median in age", "of their own in region", "commonest level in plan"):
        assert f"{way}." in page


@given(
    st.lists(st.text("ab ", min_size=25, max_size=40) | st.text("ab", max_size=3)),
    st.integers(12, 30),
)
@example([f"Closed after review, reason {n}" for n in range(26)], 18)
def test_labels_that_differ_are_not_shortened_into_one(names, most):
    short = shorten_apart(names, most)
    assert len(set(zip(names, short))) == len(set(names)) == len(set(short))
    assert all(len(text) <= most for text in short)
    assert all(text == name for name, text in zip(names, short) if len(name) <= 3)


def test_cramers_v_is_scipys_less_what_chance_gives():
    frame = birthwt()
    labels, some = frame.y.to_numpy(), Observations(np.arange(189))
    phi_squared = chi2_contingency(pd.crosstab(frame.race, frame.y)).statistic / 189
    expected = math.sqrt((phi_squared - 2 / 188) / (1 - 1 / 188))
    assert cramers_v(pd.Categorical(frame.race), labels, some) == pytest.approx(expected)
    assert cramers_v(labels * 1.0, labels, some) == pytest.approx(1)
    assert cramers_v(pd.Categorical(np.arange(189)), labels, some) == pytest.approx(0, abs=1e-6)


def test_explore_ranks_all_columns_gives_event_rates_and_says_what_it_leaves_out(capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"noise{n}": rng.choice(["a", "b"], 2_000) for n in range(70)})
    frame["bends"] = rng.normal(size=2_000)
    frame["city"] = rng.choice(
        [f"city {n}" for n in range(15)], 2_000, p=np.arange(15, 0, -1) / 120
    )
    frame["y"] = outcome(rng, 2 * frame.bends**2 - 2 + 2 * (frame.city == "city 1"))
    frame.to_csv("t.csv", index=False)
    explore.run(["t.csv", "--target", "y"])
    assert re.findall(r"(?m)^  (\w+)", capsys.readouterr().out)[:3] == ["column", "bends", "city"]
    page, best = text_of(Path("t-explore.html").read_text()), frame.y[frame.city == "city 1"]
    assert f"event rate rows city 1 {best.mean():.1%} {len(best)}" in page
    assert "3 rarer levels" in page and "not drawn: 12 weaker columns" in page
    assert all(f"noise{n} category" in page for n in range(70))


def test_a_relation_follows_counts_and_sample_weights_and_sees_a_rare_tail_at_either_end():
    rng = np.random.default_rng(0)
    rows = np.arange(4_000)
    downtime = np.where(rng.random(4_000) < 0.08, rng.random(4_000), 0)
    labels, counts = outcome(rng, 6 * (downtime > 0) - 3), rng.integers(1, 9, 4_000)
    for values in (downtime, 100 - downtime):
        assert cramers_v(values, labels, Observations(rows)) > 0.6
    values, repeated = rng.normal(size=4_000) + counts * labels, rows.repeat(counts)
    assert cramers_v(values, labels, Observations(rows, counts)) == pytest.approx(
        cramers_v(values[repeated], labels[repeated], Observations(np.arange(len(repeated))))
    )
    weighted = Observations(rows, sample_weights=rng.lognormal(0, 2.5, 4_000))
    assert np.median([cramers_v(rng.random(4_000), labels, weighted) for _ in range(9)]) < 0.05


def test_explore_takes_values_that_print_alike_and_a_column_with_none_left(capsys):
    frame = customers().assign(dose=[0.1 + 0.2, 0.3, 0.5] * 100, w=[0] * 20 + [1] * 280)
    frame.assign(early=frame.spend[:20]).to_csv("t.csv", index=False)
    explore.run(["t.csv", "--target", "y", "dataset.weights=w"])
    assert re.search(r"early +number .* no value", capsys.readouterr().out)


def test_among_thousands_of_rare_levels_the_clearest_ratio_is_still_named():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 1_200, 20_000), rng.normal(size=20_000)
    labels = outcome(rng, 0.25 * x + rng.normal(size=1_200)[shop])
    frame = pd.DataFrame({"x": x, "shop": [f"s{n}" for n in shop], "y": labels})
    verdict = evaluate(STUDY, "model.l2=1e-5", data=frame).results.verdict
    assert " for x per 1; " in verdict[0].partition("shop")[0]
    assert "These are the clearest 3 of many more." in verdict


def test_a_column_that_cannot_change_alone_has_no_marginal_effect():
    rng = np.random.default_rng(0)
    kg = rng.normal(80, 15, 2_000).round(1)
    frame = pd.DataFrame({"kg": kg, "lb": (2.20462 * kg).round(1), "y": outcome(rng, kg / 10 - 8)})
    assert set(evaluate(data=frame).results.terms["marginal_effect"]) == {None}


def test_names_and_values_that_look_alike_keep_their_own_odds_ratios():
    frame = birthwt().rename(columns={"age": "intercept"})
    frame["ui"] += 20230101.5
    trained = evaluate(STUDY, data=frame)
    lines = results_lines(trained.results, trained.model)
    own = [line for line in lines if line.startswith("  intercept")][:2]
    assert ["per 1" in line for line in own] == [False, True]
    assert any(line.endswith("20230102.5 against 20230101.5") for line in lines)


@pytest.mark.parametrize("split", ["split.test=0.5", "experiment=auto"])
def test_a_model_of_noise_says_that_it_cannot_be_told_from_guessing(split):
    frame = customers(600).assign(y=np.random.default_rng(1).integers(0, 2, 600))
    assert "cannot be told from guessing" in " ".join(evaluate(split, data=frame).results.verdict)
    assert "cannot be told" not in " ".join(evaluate(split, data=customers(600)).results.verdict)


def test_swapped_labels_are_worse_than_guessing_and_no_fault_of_calibration():
    swapped = customers(seed=1).replace({"y": {"yes": "no", "no": "yes"}})
    found = evaluate_frozen(predictor_for(data=customers()), swapped, Reading(), Labelling())
    said = " ".join(found.verdict)
    assert "worse than guessing" in said and "too extreme" not in said


def test_a_timid_model_of_many_classes_is_called_unsure():
    assert "too unsure" in " ".join(evaluate("dataset=iris", "model.l2=1").results.verdict)


def test_separation_of_one_class_leaves_the_others_coefficient_finite():
    penguins = from_file(real_file("penguins.csv"), "species")
    trained = evaluate(STUDY, *penguins, "dataset.columns=[flipper_length_mm,island]")
    table = pd.DataFrame(trained.results.coefficients.table).set_index(["class", "term"])
    row = table.loc["Chinstrap", "flipper_length_mm"]
    # By statsmodels on the rows from Dream, the only island with Chinstraps.
    assert (row.note, row.odds_ratio) == ("", pytest.approx(1.1398, abs=1e-4))
    assert (row.odds_ratio_low, row.odds_ratio_high) == pytest.approx((1.07, 1.21), abs=0.01)
    assert table.note["Chinstrap", "island=Dream"] == "separation"


def test_a_curves_marginal_effect_is_what_one_step_does_to_the_predictions():
    frame = customers(2_000).dropna()
    trained = evaluate("features=auto", "split.val=0", "split.test=0", data=frame)
    risks = Predictor(trained.model).predict_proba
    change = (risks(frame.assign(spend=frame.spend + 1_000)) - risks(frame))[:, 1].mean()
    assert 1_000 * whole_terms_of(trained).marginal_effect["spend"] == pytest.approx(change)
