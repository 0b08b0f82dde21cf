import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from gplearn.genetic import SymbolicRegressor as GplearnRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.utils.estimator_checks import check_estimator

from symlab import InputError, SymbolicRegressor, estimator, load_model
from symlab.engine.refined.settings import REFINED

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 3, size=(120, 3)), columns=["mass", "Δt [µs]", "spare"])
TARGET = (FRAME["mass"] / FRAME["Δt [µs]"]).rename("rate")


def classic(**parameters):
    return SymbolicRegressor(
        "classic", **{"population_size": 200, "generations": 4, "random_state": 0, **parameters}
    )


@pytest.mark.parametrize(
    "regressor",
    [SymbolicRegressor(generations=2, population_size=10, max_nodes=12), classic()],
    ids=["refined", "classic"],
)
def test_it_passes_scikit_learns_checks(regressor):
    outcomes = check_estimator(regressor, on_skip=None)
    # That one runs only where SciPy was imported in its array API mode.
    assert {o["check_name"] for o in outcomes if o["status"] != "passed"} <= {"check_array_api_input"}


def test_it_takes_all_of_gplearns_parameters_with_gplearns_own_defaults():
    parameters = GplearnRegressor(population_size=100, random_state=0).get_params()
    fitted = SymbolicRegressor("classic", **parameters).fit(FRAME, TARGET)
    assert fitted.n_iter_ == 20
    assert {node for node in fitted.equation_.program.postfix if isinstance(node, str)} <= {
        "add",
        "sub",
        "mul",
        "pdiv",
    }


def test_by_default_it_finds_a_law_in_the_tables_own_names_and_saves_it(tmp_path):
    fitted = SymbolicRegressor(random_state=0).fit(FRAME, TARGET)
    assert fitted.equation_.variables == ("mass", "Δt [µs]")
    assert fitted.predict(FRAME * [2, 1, 1]) == pytest.approx(2 * TARGET.to_numpy())
    fitted.model_.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load_model(tmp_path / "model.json").predict(FRAME), fitted.predict(FRAME))


def test_columns_are_found_by_name_and_a_missing_one_is_named():
    fitted = pickle.loads(pickle.dumps(classic().fit(FRAME, TARGET)))
    rearranged = FRAME.iloc[:, ::-1].rename(columns={"mass": " MASS"}).assign(note="text")
    np.testing.assert_array_equal(fitted.predict(rearranged), fitted.predict(FRAME))
    with pytest.raises(InputError, match='lacks "mass"'):
        fitted.predict(FRAME.drop(columns="mass"))


def test_it_works_in_a_pipeline_inside_a_grid_search():
    pipeline = make_pipeline(FunctionTransformer(np.log), SymbolicRegressor(generations=3, random_state=0))
    search = GridSearchCV(
        pipeline, {"symbolicregressor__max_nodes": [1, 9]}, cv=GroupKFold(2), error_score="raise"
    )
    groups = np.repeat(list("abcdefgh"), 15)
    search.fit(FRAME, np.log(TARGET), groups=groups, symbolicregressor__groups=groups)
    assert search.best_params_ == {"symbolicregressor__max_nodes": 9}
    assert search.best_score_ == pytest.approx(1)


def test_a_notebook_shows_the_fitted_equation_typeset():
    assert "text/latex" not in classic()._repr_mimebundle_()
    fitted = classic().fit(FRAME, TARGET)
    assert fitted._repr_html_() is None
    assert fitted._repr_mimebundle_()["text/latex"] == f"$${fitted.equation_.typeset('rate').latex()}$$"


def test_a_time_limit_is_used_up_unless_the_generations_end_first(monkeypatch):
    class Clock:
        monotonic = itertools.count().__next__

    monkeypatch.setattr(estimator, "time", Clock)
    assert classic(generations=None, time_limit=45).fit(FRAME, TARGET).n_iter_ == 45
    assert classic(generations=7, time_limit=45).fit(FRAME, TARGET).n_iter_ == 7


def test_more_cores_give_the_same_equation():
    assert classic(n_jobs=-1).fit(FRAME, TARGET).equation_ == classic().fit(FRAME, TARGET).equation_


def test_rows_of_no_weight_change_nothing():
    spoiled = TARGET.where(TARGET.index >= 20, 1e6)
    weighted = classic().fit(FRAME, spoiled, sample_weight=TARGET.index >= 20)
    assert weighted.equation_ == classic().fit(FRAME[20:], TARGET[20:]).equation_


def test_a_warm_start_keeps_what_the_last_fit_found():
    fitted = SymbolicRegressor(random_state=0, warm_start=True).fit(FRAME, TARGET)
    assert (
        fitted.set_params(generations=1, population_size=4).fit(FRAME, TARGET).score(FRAME, TARGET) > 0.9999
    )


def test_a_parameter_that_the_method_lacks_is_named_in_a_warning():
    with pytest.warns(UserWarning, match="refined method does not use init_depth, max_samples"):
        SymbolicRegressor(generations=1, max_samples=0.5, init_depth=(2, 3)).fit(FRAME, TARGET)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"init_depth": 3}, "must be a pair"),
        ({"time_limit": -1}, "positive number of seconds"),
        ({"n_jobs": 0}, "number of cores"),
        ({"function_set": ["add", "gamma"]}, 'no function "gamma"'),
        ({"feature_names": ["a", "a", "b"]}, "3 different names"),
    ],
)
def test_an_impossible_parameter_is_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        classic(**parameters).fit(FRAME, TARGET)


def test_a_missing_column_is_never_read_from_one_of_another_case():
    frame = FRAME.set_axis(["e", "E", "spare"], axis="columns")
    with pytest.raises(InputError, match='lacks "e"'):
        classic().fit(frame, TARGET).predict(frame.drop(columns="e"))
    with pytest.raises(InputError, match='lacks "t"'):
        classic().fit(FRAME[["mass"]].set_axis(["t"], axis=1), TARGET.rename("T")).predict(
            TARGET.to_frame("T")
        )


def test_the_model_tells_an_unnamed_target_from_a_feature_called_y():
    frame, weights = FRAME.set_axis(["x", "y", "z"], axis="columns"), np.arange(len(FRAME)) % 3
    model = classic().fit(frame, TARGET.to_numpy(), sample_weight=weights).model_
    assert model.target not in model.features
    assert model.target_mean == pytest.approx(np.average(TARGET, weights=weights))


@pytest.mark.parametrize("labels", [["a", "b", None], [1, 2, np.nan]])
def test_a_row_without_a_group_is_named(labels):
    with pytest.raises(InputError, match="no label for row 2"):
        classic().fit(FRAME, TARGET, groups=labels * 40)


def test_it_takes_every_hyperparameter_of_the_default_method():
    defaults = {entry.name: entry.default for entry in REFINED.hyperparameters}
    assert SymbolicRegressor(**defaults).get_params().items() >= defaults.items()


def test_columns_are_found_by_name_after_a_fit_on_an_array_and_after_a_refit_that_failed():
    y, reordered = scale(FRAME["mass"]), FRAME.iloc[:, ::-1]
    named = classic(max_nodes=1, feature_names=list(FRAME)).fit(FRAME.to_numpy(), y)
    assert named.predict(reordered) == pytest.approx(y)
    fitted = classic(max_nodes=1).fit(FRAME, y)
    with pytest.raises(InputError, match="max_nodes"):
        fitted.set_params(max_nodes=0).fit(reordered, y)
    assert fitted.predict(FRAME) == pytest.approx(y)


@pytest.mark.parametrize("y", [[None, *TARGET[1:]], np.ma.masked_equal([-999, *TARGET[1:]], -999)])
def test_a_missing_target_is_never_fitted(y):
    with pytest.raises(ValueError, match=r"NaN|masked"):
        classic().fit(FRAME, y)


def test_dates_give_the_same_predictions_at_any_resolution_and_a_missing_one_is_refused():
    days = pd.DataFrame({"when": pd.date_range("2026-03-01", periods=40, unit="us")})
    fitted = SymbolicRegressor(generations=2, random_state=0).fit(days, 10 + 0.5 * np.arange(40))
    for same in (days, days.astype("datetime64[s]"), days.assign(when=days["when"].dt.tz_localize("UTC"))):
        assert fitted.predict(same) == pytest.approx(10 + 0.5 * np.arange(40))
    assert fitted.model_.units == {"when": "s since 1970-01-01T00:00:00Z"}
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(days.shift())


def test_errors_are_absolute_and_the_papers_method_refuses_a_noise():
    rng = np.random.default_rng(0)
    x, errors = rng.uniform(1, 5, 60), rng.uniform(0.1, 1, 60)
    y = 3.7 * x + errors * rng.normal(size=60)
    equation = SymbolicRegressor(generations=2, random_state=0).fit(x[:, None], y, errors=errors).equation_
    ((value, error),) = equation.parameters.values()
    assert error == pytest.approx(np.sum((x / errors) ** 2) ** -0.5)
    assert value == pytest.approx(np.sum(x * y / errors**2) * error**2, abs=error / 10)
    with pytest.raises(InputError, match="cannot take noise"):
        SymbolicRegressor("classic", noise="relative").fit(x[:, None], y)
