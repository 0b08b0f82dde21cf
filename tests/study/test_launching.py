"""Asking more of a run loses nothing that the user had planned or picked."""

import numpy as np
import pytest
from searches import TINY, carry_out, run_inline, smooth

from symlab.expression.parser import parse
from symlab.model import Equation, Scaling
from symlab.study.execution import control
from symlab.study.execution.job import Stopped
from symlab.study.execution.refitting import RefitRunner
from symlab.study.launching import add_trials, finalise, finalise_equation
from symlab.study.planning.command import repeat_command
from symlab.study.results import choose, open_results
from symlab.study.search import Search
from symlab.study.storage.keys import FitKey
from symlab.study.storage.store import Store


@pytest.fixture(autouse=True)
def no_worker(monkeypatch):
    """The tests carry their runs out themselves."""
    monkeypatch.setattr(
        control, "launch", lambda store, run_id, **changes: store.update(run_id, stop=False, **changes)
    )


@pytest.fixture
def stopped():
    """A run that was stopped after two of 200 trials."""
    run_id = run_inline(smooth(), folds=2).run.id
    plan = TINY.with_changes(folds=2, trials=200, stop_r2=0.999)
    Store().update(run_id, state="stopped", settings=plan.model_dump(mode="json"))
    return run_id


def test_more_trials_for_a_stopped_run_add_to_its_plan_and_keep_its_stop_rule(stopped):
    add_trials(Store(), stopped, 5)
    settings = open_results(stopped).settings
    assert (settings.trials, settings.stop_r2) == (205, 0.999)


def test_more_trials_go_beyond_a_stop_rule_that_was_met():
    results = run_inline(smooth(), folds=2, trials=200, stop_r2=-1e6)
    add_trials(Store(), results.run.id, 2)
    assert len(carry_out(results.run.id).all_trials) == len(results.all_trials) + 2 == 5


def test_a_stopped_run_that_is_finalised_can_still_be_resumed(stopped):
    finalise(Store(), stopped)
    with pytest.raises(Stopped):
        carry_out(stopped)
    results = open_results(stopped)
    assert results.final and len(results.all_trials) == 2
    assert (results.settings.trials, results.settings.stop_r2) == (200, 0.999)


def test_equations_picked_by_hand_outlast_more_trials_and_are_remembered_beside_a_final_one():
    run_id, keys = run_inline(smooth(), folds=2).run.id, [FitKey(0, 1), FitKey(1, 0)]
    choose(Store(), run_id, keys)
    add_trials(Store(), run_id, 1)
    assert [fit.key for fit in carry_out(run_id).members] == keys
    finalise(Store(), run_id)
    results = carry_out(run_id)
    assert results.members == [results.final] and [fit.key for fit in results.picked] == keys


@pytest.mark.parametrize("rows", ["training", "all"])
def test_finalising_a_picked_equation_fits_that_form_and_leaves_the_search_alone(rows):
    results = run_inline(data := smooth(), trials=1, folds=2)
    picked = Equation(parse("0.7*a*b + 0.1*sin(a)", data.features), data.features, Scaling((0, 0), (1, 2)))
    run_id = finalise_equation(results, picked, rows)
    final = carry_out(run_id, runner=lambda *_: RefitRunner(Search(Store(), Store().run(run_id))))
    a, b = data.X.T
    design, seen = np.c_[a * b, np.sin(a)], (results.split.labels >= 0) | (rows == "all")
    expected = design @ np.linalg.lstsq(design[seen], data.y[seen])[0]
    np.testing.assert_allclose(final.model.predict(data.frame), expected, rtol=1e-5)
    assert final.final and "optimistic" in final.validation_label and (final.test is None) == (rows == "all")
    assert "--refit=" in repeat_command(final) and "--refit-from=c1=0.7" in repeat_command(final)
    assert open_results(results.run.id).members == results.members
