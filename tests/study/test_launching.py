"""Asking more of a run loses nothing that the user had planned or picked."""

import pytest
from searches import TINY, carry_out, run_inline, smooth

from symlab.study.execution import control
from symlab.study.execution.job import Stopped
from symlab.study.launching import add_trials, finalise
from symlab.study.results import choose, open_results
from symlab.study.storage.keys import FitKey
from symlab.study.storage.store import Store


@pytest.fixture(autouse=True)
def no_worker(monkeypatch):
    """The tests carry their runs out themselves."""
    monkeypatch.setattr(control, "launch", lambda store, run_id, **changes: store.update(run_id, **changes))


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
