import numpy as np
import pytest
from scipy import stats
from searches import TINY, run_inline, scan, smooth

from symlab.engine.method import FrontPoint
from symlab.expression.parser import parse
from symlab.model import Equation
from symlab.study.analysis import comparison, tuning
from symlab.study.analysis.fronts import knee
from symlab.study.analysis.progress import estimate_seconds, progress
from symlab.study.analysis.residuals import by_group, held_out
from symlab.study.analysis.stability import recurring_terms, variable_importance
from symlab.study.planning.ranges import check_ranges, draw
from symlab.study.scoring.scores import score
from symlab.study.settings import Range
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import FitRecord, Trial
from symlab.study.storage.store import Store


def equation(text):
    return Equation(parse(text, ["a", "b"]), ("a", "b"))


def trials_with_error(settings, error):
    """Sixty trials whose validation error is a known function of their values."""
    trials = [Trial(number, draw(settings, number), folds=1, grouped=False) for number in range(60)]
    for trial in trials:
        validation = score(np.zeros(2), np.full(2, error(trial.values)), 0)
        trial.fits[0] = FitRecord(FitKey(trial.number, 0), "done", validation=validation)
    return trials


def test_the_knee_is_where_more_nodes_stop_paying():
    errors = [8, 4, 1, 0.95, 0.93, 0.92]
    assert knee(tuple(FrontPoint(equation("a" + "+a" * n), error) for n, error in enumerate(errors))) == 2


def test_each_positions_bias_and_resolution_are_scipys_and_only_the_ends_are_extrapolated():
    results = run_inline(scan(), ranges={"generations": 8, "population_size": 200}, trials=1)
    held = held_out(results)
    table = by_group(results, held)
    for row in table.itertuples():
        residuals = held.residuals[results.dataset.y == float(row.group)]
        expected = (stats.tmean(residuals), stats.sem(residuals), stats.tstd(residuals))
        assert (row.bias, row.bias_error, row.resolution) == pytest.approx(expected)
    assert table[table.extrapolated].group.tolist() == ["0", "16.5"]
    assert table[table.part == "test"].group.tolist() == results.split.held_out


def test_the_variable_that_carries_the_signal_matters_most():
    results = run_inline(scan(), ranges={"generations": 12, "population_size": 200}, trials=1)
    table = variable_importance(results)
    assert (table.index[0], table.folds.iloc[0]) == ("a", 5)
    assert table.rise.iloc[0] > 1


def test_terms_recur_whatever_their_constants():
    equations = [equation("2*a + 3*tanh(0.5*b) + 1"), equation("tanh(4*b) - b**1.5 - tanh(7*b)")]
    assert recurring_terms(equations) == [("tanh(c*b)", 2), ("a", 1), ("b**1.5", 1)]


def test_tuning_finds_the_hyperparameter_that_matters_and_narrows_around_its_best_value():
    settings = TINY.with_changes(
        ranges={"max_samples": Range(low=0.1, high=1), "generations": Range(low=1, high=1000, log=True)}
    )
    trials = trials_with_error(settings, lambda values: abs(np.log(values["generations"] / 30)))
    shares = tuning.importances(settings, trials)
    assert shares["generations"] > 2 * shares["max_samples"]
    narrower = tuning.narrowed(settings, trials)
    check_ranges(narrower)
    assert 3 <= narrower.ranges["generations"].low < 30 < narrower.ranges["generations"].high <= 300


def test_runs_are_compared_by_what_differs_and_only_on_the_same_rows():
    base, seeded = run_inline(scan()), run_inline(scan(), seed=4)
    assert comparison.differences([base, seeded]).to_dict("index") == {
        "seed": {base.run.id: "0", seeded.run.id: "4"}
    }
    assert comparison.incomparable([base, seeded]) is None
    assert comparison.find_twin(Store(), base) is None
    twin = run_inline(scan(), comparison.on_other_split(base))
    assert comparison.find_twin(Store(), base).id == twin.run.id
    assert "different splits" in comparison.incomparable([base, twin])
    assert "different data" in comparison.incomparable([base, run_inline(smooth())])


def test_the_estimate_grows_with_the_work_and_never_passes_the_time_limit():
    results = run_inline(smooth())
    assert progress(results).share == 1
    few, many, limited = (
        estimate_seconds(Store(), TINY.with_changes(**changes), results.split)
        for changes in ({}, {"trials": 100_000}, {"trials": 100_000, "time_limit": 5})
    )
    assert few < limited == 5 < many
