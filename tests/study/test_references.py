"""`experiment=study` against R 4.2 and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import STUDY, birthwt, evaluate, from_r, r_data, terms_of, whole_terms_of
from patsy import dmatrix
from scipy import stats

from logitlab.base.errors import LogitlabError
from logitlab.reporting.paper import paper_markdown
from logitlab.reporting.report import report_html

BIRTHWT = "y ~ age + lwt + C(race) + smoke + ht + ui"


def study(frame, *overrides):
    return evaluate(STUDY, *overrides, data=frame)


def admissions():
    return r_data("datasets", "UCBAdmissions").rename(columns={"Admit": "y"})


def bacteria():
    return r_data("MASS", "bacteria")[["y", "trt", "week", "ID"]]


def test_counts_give_the_berkeley_admissions():
    fitted = study(admissions(), "dataset.counts=Freq")
    terms = terms_of(fitted).loc[["Gender=Male", "Dept=F"]]
    assert list(terms.coefficient) == pytest.approx([-0.099870, -3.306480], abs=1e-6)
    assert list(terms.std_error) == pytest.approx([0.080846, 0.169982], abs=1e-6)
    assert fitted.results.metrics["data/rows"] == 4526


def test_sampling_weights_give_svyglms_errors():
    frame = from_r("survey", "nhanes").rename(columns={"HI_CHOL": "y"})
    fitted = study(
        frame,
        "dataset.columns=[race,agecat,RIAGENDR]",
        "dataset.categorical=[race,RIAGENDR]",
        "dataset.weights=WTMEC2YR",
    )
    sex = terms_of(fitted).loc["RIAGENDR=2"]
    assert (sex.coefficient, sex.std_error) == pytest.approx((0.212761, 0.097030), abs=1e-6)
    assert (sex.ci_low, sex.ci_high) == pytest.approx((0.022557, 0.402964), abs=2e-6)
    assert (sex.p_value, sex.interval) == (pytest.approx(0.028356, abs=2e-6), "sandwich")
    # regTermTest has F = 44.693 on 3 and 7,838 degrees of freedom.
    p_value = whole_terms_of(fitted).p_value["agecat"]
    assert np.log(p_value) == pytest.approx(stats.f.logsf(44.693023, 3, 7838), rel=1e-3)
    assert fitted.results.facts.left_out == {"without a label": 745}


def test_groups_give_the_cluster_robust_errors_of_vcovcl():
    fitted = study(bacteria(), "split.group=ID", "dataset.reference.trt=placebo")
    terms = terms_of(fitted).loc[["intercept", "trt=drug", "trt=drug+", "week"]]
    assert terms.coefficient["trt=drug"] == pytest.approx(-1.106671, abs=1e-6)
    assert list(terms.std_error) == pytest.approx(
        [0.465998, 0.562550, 0.525144, 0.038324], abs=2e-6
    )
    assert set(terms.interval) == {"cluster-robust"} and fitted.results.bands


def test_a_repeated_identifier_is_named_and_a_measurement_is_not():
    ungrouped = study(bacteria())
    assert "split.group=ID" in ungrouped.results.warnings[0]
    assert set(terms_of(ungrouped).interval) == {"Wald", ""}
    frame = r_data("MASS", "birthwt").rename(columns={"low": "y"})
    assert "split.group" not in str(study(frame, "dataset.drop=[bwt]").results.warnings)


def test_multinomial_cluster_robust_errors_equal_statsmodels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=600), "site": rng.integers(0, 60, 600)})
    frame["y"] = (frame.x + rng.normal(size=60)[frame.site] + rng.logistic(size=600)) // 2
    frame["y"] = frame.y.clip(-1, 1).astype(int) + 1
    fitted = study(frame, "split.group=site")
    peer = sm.MNLogit(frame.y, sm.add_constant(frame.x)).fit(disp=0, tol=1e-12)
    by_site = pd.DataFrame(peer.model.score_obs(peer.params.to_numpy().ravel("F"))).groupby(
        frame.site
    )
    scores, bread = by_site.sum().to_numpy(), peer.cov_params().to_numpy()
    covariance = bread @ scores.T @ scores @ bread * 60 / 59
    assert list(terms_of(fitted).std_error) == pytest.approx(np.sqrt(covariance.diagonal()))
    slopes = peer.params.loc["x"].to_numpy()
    wald = slopes @ np.linalg.solve(covariance[1::2, 1::2], slopes)
    expected = stats.f.sf(wald * 58 / (2 * 59), 2, 58)
    assert whole_terms_of(fitted).p_value["x"] == pytest.approx(expected, rel=1e-5)


def test_firth_gives_brglm2s_estimates_and_the_published_profile_limits():
    frame = from_r("brglm2", "endometrial").rename(columns={"HG": "y"})
    assert "model.firth=true" in study(frame).results.warnings[-1]
    fitted = study(frame, "model.firth=true")
    terms = terms_of(fitted).loc[["NV", "EH"]]
    assert list(terms.coefficient) == pytest.approx([2.929273, -2.604164], abs=1e-6)
    assert list(terms.std_error) == pytest.approx([1.550764, 0.776018], abs=1e-6)
    # Heinze and Schemper (2002), as the logistf package prints them.
    assert list(terms.ci_low) == pytest.approx([0.6097, -4.3652], abs=1e-4)
    assert list(terms.ci_high) == pytest.approx([7.8546, -1.2327], abs=1e-4)
    assert terms.p_value["NV"] == pytest.approx(0.00912, abs=1e-5)
    assert whole_terms_of(fitted).p_value["NV"] == pytest.approx(terms.p_value["NV"])


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    frame = pd.DataFrame({"arm": [*"aabbcc"], "y": [0, 1] * 3, "n": [9, 3, 0, 7, 4, 4]})
    terms = terms_of(study(frame, "dataset.counts=n", "model.firth=true"))
    assert terms.odds_ratio["arm=b"] == pytest.approx((7.5 / 0.5) / (3.5 / 9.5))
    assert terms.odds_ratio["arm=c"] == pytest.approx(1 / (3.5 / 9.5))
    assert 1 < terms.odds_ratio_low["arm=b"] < terms.odds_ratio_high["arm=b"] < np.inf


def test_whole_terms_have_the_tests_of_drop1_in_the_order_of_the_file():
    terms = whole_terms_of(study(birthwt()))
    assert list(terms.index) == ["age", "lwt", "race", "smoke", "ht", "ui"]
    assert list(terms.df) == [1, 1, 2, 1, 1, 1]
    expected = [0.6043021, 0.0113897, 0.0199428, 0.0076206, 0.0057250, 0.0474475]
    assert list(terms.p_value) == pytest.approx(expected, abs=1e-7)
    assert whole_terms_of(evaluate(data=birthwt())).p_value.isna().all()


def test_tests_of_an_interaction_and_of_many_classes_equal_statsmodels():
    frame = birthwt()
    terms = whole_terms_of(study(frame, "features.interactions=[[race,lwt]]"))
    full, plain = (smf.logit(BIRTHWT + more, frame).fit(disp=0) for more in ("+ C(race):lwt", ""))
    assert terms.p_value["race × lwt"] == pytest.approx(
        stats.chi2.sf(2 * (full.llf - plain.llf), 2)
    )
    assert terms.p_value[["race", "lwt"]].isna().all()

    housing = r_data("MASS", "housing").rename(columns={"Sat": "y"})
    people = housing.loc[housing.index.repeat(housing.Freq)].assign(y=lambda f: f.y.factorize()[0])
    full, plain = (smf.mnlogit(f"y ~ Infl + Cont {t}", people).fit(disp=0) for t in ("+ Type", ""))
    own = whole_terms_of(study(housing, "dataset.counts=Freq")).loc["Type"]
    assert (own.df, own.p_value) == (6, pytest.approx(stats.chi2.sf(2 * (full.llf - plain.llf), 6)))


def test_marginal_effects_equal_statsmodels():
    frame = birthwt()
    fitted, peer = study(frame), smf.logit(BIRTHWT, frame).fit(disp=0)
    effects = terms_of(fitted).marginal_effect
    expected = peer.get_margeff(dummy=True).summary_frame()["dy/dx"]
    for name in ("age", "lwt", "smoke", "ht", "ui"):
        assert effects[name] == pytest.approx(expected[name], rel=1e-6)
    risks = {race: peer.predict(frame.assign(race=race)).mean() for race in frame.race.unique()}
    assert effects["race=white"] == pytest.approx(risks["white"] - risks["black"])
    assert whole_terms_of(fitted).loc["race", ["marginal_effect", "change"]].tolist() == [
        effects["race=white"],
        "white against black",
    ]


def test_a_marginal_effect_goes_through_the_columns_interactions():
    frame = birthwt()
    peer = smf.logit(f"{BIRTHWT} + smoke:lwt", frame).fit(disp=0)
    effects = whole_terms_of(study(frame, "features.interactions=[[smoke,lwt]]")).marginal_effect

    def risk(**changed):
        return peer.predict(frame.assign(**changed)).mean()

    assert effects["smoke"] == pytest.approx(risk(smoke=1) - risk(smoke=0))
    slope = (risk(lwt=frame.lwt + 0.01) - risk(lwt=frame.lwt - 0.01)) / 0.02
    assert effects["lwt"] == pytest.approx(slope, rel=1e-5)


def test_a_curve_equals_statsmodels_on_a_natural_spline_with_the_same_knots():
    frame = birthwt()
    fitted = study(frame, "features.curves=[age]")
    # The knots are those of rms::rcs(age, 3). patsy's basis is another, of the same functions.
    curve = "cr(age, knots=[23], lower_bound=17, upper_bound=31, constraints='center')"
    peer = smf.logit(BIRTHWT.replace("age", curve), frame).fit(disp=0)
    line = smf.logit(BIRTHWT, frame).fit(disp=0)
    assert fitted.results.metrics["fit/deviance"] == pytest.approx(-2 * peer.llf)
    terms = whole_terms_of(fitted)
    assert terms.p_nonlinear["age"] == pytest.approx(stats.chi2.sf(2 * (peer.llf - line.llf), 1))
    assert terms.df["age"] == 2 and terms.df["lwt"] == 1 and terms.p_nonlinear.count() == 1

    ages, errors = map(np.array, fitted.results.bands["age"])
    at = [name.startswith("cr(") for name in peer.params.index]
    design = dmatrix(curve, frame).design_info
    basis = np.asarray(dmatrix(design, {"age": ages}))[:, 1:]
    variances = np.einsum("ij,jk,ik->i", basis, peer.cov_params().loc[at, at], basis)
    np.testing.assert_allclose(errors, 1.96 * np.sqrt(variances), atol=2e-4)


@pytest.mark.parametrize(
    ("draws", "slack"), [(200, 4), pytest.param(2000, 1, marks=pytest.mark.slow)]
)
def test_the_bootstrap_agrees_with_rms(draws, slack):
    metrics = study(birthwt(), f"split.bootstrap={draws}").results.metrics
    assert metrics["train/roc_auc"] == pytest.approx(0.734, abs=5e-4)
    assert metrics["bootstrap/roc_auc"] == pytest.approx(0.695, abs=0.003 * slack)
    assert metrics["bootstrap/calibration_slope"] == pytest.approx(0.795, abs=0.015 * slack)
    assert metrics["bootstrap/brier"] == pytest.approx(0.1999, abs=0.0015 * slack)


def test_the_bootstrap_refits_the_terms_and_so_sees_through_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"code": rng.choice(list("abcdefghijklmnopqrst"), 300)})
    frame = frame.assign(x=rng.normal(size=300), y=rng.integers(0, 2, 300))
    metrics = study(frame, "split.bootstrap=60", "features.curves=[x]").results.metrics
    assert metrics["train/roc_auc"] > 0.63 and metrics["bootstrap/roc_auc"] < 0.58


def test_the_table_for_a_paper_equals_statsmodels():
    frame = birthwt()
    paper = pd.DataFrame(study(frame, "dataset.reference.race=white").results.paper)
    rows = paper.set_index(["term", "level"])
    counts = frame.groupby("race").y.agg(["size", "sum"])
    assert (
        rows.loc["race"].loc[counts.index, ["rows", "events"]].values.tolist()
        == counts.values.tolist()
    )
    race = "C(race, Treatment('white'))"
    for own, name, term in [
        (rows.loc["race", "black"], f"{race}[T.black]", race),
        (rows.loc["smoke", "1"], "smoke", "smoke"),
        (paper.set_index("term").loc["lwt, per 10"], "lwt", "lwt"),
    ]:
        for title, formula in {
            "crude": f"y ~ {term}",
            "adjusted": BIRTHWT.replace("C(race)", race),
        }.items():
            peer = smf.logit(formula, frame).fit(disp=0)
            step = 10 if name == "lwt" else 1
            expected = np.exp(step * np.array([peer.params[name], *peer.conf_int().loc[name]]))
            assert list(own[[title, f"{title}_low", f"{title}_high"]]) == pytest.approx(expected)


def test_a_study_drops_incomplete_rows_and_keeps_all_else_as_glm_does():
    frame = birthwt().astype({"age": float})
    frame.loc[:4, "age"], frame.loc[9, "lwt"], frame.loc[[20, 150], "race"] = np.nan, 9999, "rare"
    frame.loc[[21, 151], "race"] = "scarce"
    fitted, peer = study(frame), smf.logit(BIRTHWT, frame).fit(disp=0)
    assert fitted.results.metrics["fit/deviance"] == pytest.approx(-2 * peer.llf)
    assert fitted.results.metrics["data/rows_left_out"] == 5
    assert "We left out 5 rows with a missing value." in fitted.results.methods


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            "model.firth=true dataset.weights=lwt",
            "firth=true is not supported with dataset.weights",
        ),
        ("model.firth=true split.group=race", "firth=true is not supported with split.group"),
        ("model.firth=true model.l2=0.1", "firth=true is not supported with model.l2"),
        ("model.firth=true optimizer=adam", "firth=true is not supported with optimizer=adam"),
        ("model.firth=true dataset.target=race", "firth=true needs two classes"),
        ("split.bootstrap=9 optimizer=sgd", "bootstrap is not supported with optimizer=sgd"),
        ("dataset.counts=lwt balance=both", "counts is not supported with balance=both"),
        ("dataset.weights=lwt features=auto", "weights is not supported with features=auto"),
        ("dataset.weights=lwt dataset.counts=lwt", "both name 'lwt'"),
        ("features.curves=[race]", "'race' is not fitted as a number"),
        ("features.curves=[smoke]", "'smoke' has only two values"),
        ("subgroups=[rase]", "Did you mean race"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(overrides, message):
    with pytest.raises(LogitlabError, match=message):
        study(birthwt(), *overrides.split())


def test_a_level_without_events_leaves_the_rest_of_the_table():
    frame = birthwt()
    frame.loc[:6, ["race", "y"]] = "none", 0
    fitted = study(frame)
    table = paper_markdown(fitted.results).decode()
    assert "| &emsp;none | 7 | 0 (0.0%) | not estimable | not estimable |" in table
    assert "model.firth=true" in fitted.results.warnings[-1]
    rest = smf.logit(BIRTHWT, frame[7:]).fit(disp=0)
    assert terms_of(fitted).std_error["smoke"] == pytest.approx(rest.bse["smoke"], rel=1e-4)
    assert "Separation" in report_html(fitted.results, fitted.model, "name", "id").decode()


def test_an_empty_cell_costs_its_own_term_and_not_a_main_effect():
    frame = r_data("datasets", "Titanic").rename(columns={"Survived": "y"})
    fitted = study(
        frame, "dataset.counts=Freq", "features.interactions=[[Class,Age]]", "model.firth=true"
    )
    terms = terms_of(fitted)
    assert list(terms.index[terms.note == "redundant"]) == ["Class=Crew × Age=Child"]
    crew = terms.loc["Class=Crew"]  # as brglm2 gives it
    assert (crew.coefficient, crew.std_error) == pytest.approx((-0.8176, 0.1588), abs=1e-4)
    assert whole_terms_of(fitted).df["Class × Age"] == 2


def test_columns_that_stand_in_for_each_other_have_no_test():
    frame = birthwt().assign(total=lambda f: f.age + f.lwt)
    fitted = study(frame)
    terms = whole_terms_of(fitted)
    assert list(terms.index[terms.p_value.isna()]) == ["age", "lwt", "total"]
    assert (
        np.isnan(terms.marginal_effect["total"]) and "We left out total" in fitted.results.methods
    )


def test_a_column_in_other_units_is_a_column_like_any_other():
    frame = birthwt().assign(kg=lambda f: (f.lwt / 2.2046).round(1))
    peer = smf.logit(f"{BIRTHWT} + kg", frame).fit(disp=0)
    assert whole_terms_of(fitted := study(frame)).p_value.notna().all()
    assert terms_of(fitted).std_error["kg"] == pytest.approx(peer.bse["kg"], rel=1e-5)


def test_a_level_of_one_group_gets_no_robust_interval():
    frame = bacteria().astype({"trt": str})
    frame.loc[frame.ID == "X07", "trt"] = "odd"
    terms = terms_of(fitted := study(frame, "split.group=ID"))
    assert list(terms.index[terms.note == "rests on one group"]) == ["trt=odd"]
    assert list(terms.index[terms.std_error.isna()]) == ["trt=drug", "trt=odd"]
    assert np.isnan(whole_terms_of(fitted).p_value["trt"])


def test_a_curves_odds_ratio_is_between_values_that_occur():
    frame = r_data("datasets", "infert").rename(columns={"case": "y"})[["y", "spontaneous"]]
    paper = pd.DataFrame(study(frame, "features.curves=[spontaneous]").results.paper).iloc[1]
    peer = smf.logit("y ~ C(spontaneous)", frame).fit(disp=0)  # three values, and three weights
    expected = np.exp([peer.params.iloc[1], *peer.conf_int().iloc[1]])
    assert paper.level == "1 against 0"
    assert list(paper[["adjusted", "adjusted_low", "adjusted_high"]]) == pytest.approx(expected)


def test_a_column_times_itself_is_its_square():
    fitted = study(frame := birthwt(), "features.interactions=[[age,age]]")
    peer = smf.logit(f"{BIRTHWT} + I(age ** 2)", frame).fit(disp=0)
    assert terms_of(fitted).coefficient["age × age"] == pytest.approx(peer.params.iloc[-1])
    assert "age × age" in report_html(fitted.results, fitted.model, "name", "id").decode()
