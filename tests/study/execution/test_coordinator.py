from dataclasses import replace

import numpy as np
import pytest
from searches import TINY, InlineRunner, carry_out, fingerprint, run_inline, scan, smooth

from symlab.errors import InputError
from symlab.study.analysis.tuning import trial_table
from symlab.study.execution import tasks
from symlab.study.execution.job import Stopped
from symlab.study.launching import store_search
from symlab.study.planning.command import repeatable
from symlab.study.results import open_results
from symlab.study.settings import Sweep, load_preset
from symlab.study.storage.keys import FitKey
from symlab.study.storage.store import Store


@pytest.mark.parametrize(
    "changes",
    [{"final": "training"}, {"trials": 9, "sampler": "tpe", "prune": True}, {"trials": 30, "stop_r2": -4}],
    ids=["random", "tpe and pruning", "stop rule"],
)
def test_the_same_seed_gives_the_same_run_with_any_number_of_workers(changes):
    alone, together = (run_inline(smooth(), slots=slots, **changes) for slots in (1, 12))
    assert fingerprint(alone) == fingerprint(together)


def test_another_seed_gives_other_equations_on_the_same_split():
    first, second = run_inline(smooth()), run_inline(smooth(), seed=1)
    assert first.equations != second.equations
    assert first.split.labels.tolist() == second.split.labels.tolist()


@pytest.mark.parametrize("method", ["classic", "refined"])
@pytest.mark.parametrize("data", [smooth(), scan()], ids=["random", "grouped"])
def test_spoiling_the_test_rows_changes_no_equation(data, method):
    settings = TINY if method == "classic" else load_preset().with_changes(ranges={"generations": 2})
    clean = run_inline(data, settings, final="training")
    frame, test = data.frame.copy(), clean.rows.test
    frame.loc[test, ["a", "b"]] *= -1e6
    frame.loc[test, "y"] += 0.25
    holdout = [float(name) + 0.25 for name in clean.split.held_out]
    spoilt = run_inline(replace(data, frame=frame), settings, final="training", holdout=holdout)
    assert fingerprint(spoilt) == fingerprint(clean)
    assert (spoilt.model.ranges, spoilt.model.uncertainty) == (clean.model.ranges, clean.model.uncertainty)
    assert spoilt.test != clean.test


def test_a_fit_is_scaled_on_its_own_training_rows():
    results = run_inline(smooth())
    own = results.dataset.X[~np.isin(results.split.labels, [-1, 2])]
    assert results.fit_store.equation(FitKey(0, 2)).scaling.center == pytest.approx(own.mean(axis=0))


def test_the_stop_rule_ends_the_search_at_the_third_trial_that_passes():
    everything = run_inline(smooth(), trials=10)
    scores = [trial.validation.r2 for trial in everything.all_trials]
    threshold = sorted(scores)[4]
    third = [number for number, r2 in enumerate(scores) if r2 > threshold][2]
    stopped = run_inline(smooth(), trials=10, stop_r2=threshold, slots=4)
    assert len(stopped.all_trials) == third + 1 < 10
    assert "stop rule" in stopped.run.message


def test_pruning_drops_the_trials_that_start_worse_than_the_median():
    results = run_inline(smooth(), trials=10, prune=True)
    starts = [trial.validation_up_to(2).rmse for trial in results.all_trials]
    expected = [n >= 3 and starts[n] > sorted(starts[:n])[n // 2] for n in range(10)]
    assert [trial.pruned for trial in results.all_trials] == expected and any(expected)
    assert [len(trial.fits) for trial in results.all_trials] == [2 if pruned else 5 for pruned in expected]


def test_a_sweep_takes_its_values_in_turn_with_a_new_seed_each_time():
    results = run_inline(smooth(), trials=4, sweep=Sweep(name="generations", values=("2", 3)))
    assert [trial.fits[0].generations for trial in results.all_trials] == [2, 3, 2, 3]
    assert results.fit_store.fit(FitKey(0, 0)) != results.fit_store.fit(FitKey(2, 0))


def test_a_time_limit_reaches_every_fold_and_the_run_can_be_replayed_without_a_clock():
    endless = {"generations": 10**9, "population_size": 30}
    timed = run_inline(smooth(), trials=None, time_limit=1.0, folds=3, final="training", ranges=endless)
    assert [len(trial.fits) for trial in timed.all_trials] == [4]
    settings = repeatable(timed)
    assert settings.time_limit is None
    assert fingerprint(run_inline(smooth(), settings, slots=3)) == fingerprint(timed)


def test_a_fit_that_raises_is_recorded_with_its_cause_and_the_run_goes_on(monkeypatch):
    real, calls = tasks.fit, iter(range(100))
    monkeypatch.setattr(tasks, "fit", lambda *given: real(*given) if next(calls) != 1 else 1 / 0)
    results = run_inline(smooth())
    assert [trial.state for trial in results.all_trials] == ["failed", "complete"]
    assert "ZeroDivisionError" in results.all_trials[0].fits[1].error
    assert "ZeroDivisionError" in results.run.message
    assert {fit.key.trial for fit in results.members} == {1}


def test_a_search_whose_every_fit_raises_ends_and_says_why(monkeypatch):
    monkeypatch.setattr(tasks, "fit", lambda *given: 1 / 0)
    with pytest.raises(InputError, match=r"Every fit failed.*ZeroDivisionError"):
        run_inline(smooth(), trials=None, stop_r2=0.9)


def test_stop_keeps_running_fits_as_partial_and_resuming_redoes_them():
    store = Store()
    run_id = store_search(store, smooth(), TINY)

    class StoppedDuringTheThird(InlineRunner):
        def reports(self, timeout):
            if len(self.submitted) < 3:
                return super().reports(timeout)
            store.update(run_id, stop=True)
            early = []
            tasks.perform(self.tasks[0], self.rows, early.append)
            return early[:1]

    with pytest.raises(Stopped):
        carry_out(run_id, runner=StoppedDuringTheThird)
    stopped = open_results(run_id)
    assert (stopped.best.fits[2].state, stopped.best.fits[2].generations) == ("partial", 1)
    assert {fit.key.fold for fit in stopped.members} == {0, 1} and "2 of 5 folds" in stopped.validation_label
    assert store.run(run_id).summary["validation"] == stopped.validation.metrics()
    store.update(run_id, stop=False)
    assert fingerprint(carry_out(run_id)) == fingerprint(run_inline(smooth()))


def test_a_finished_fit_never_changes():
    results = run_inline(smooth())
    before = fingerprint(results)
    results.fit_store.save_fit(
        replace(results.all_trials[0].fits[0], state="running"), results.fit_store.fit(FitKey(1, 1))
    )
    assert fingerprint(open_results(results.run.id)) == before


def test_one_trial_without_a_number_of_generations_evolves_until_the_time_is_up_and_can_be_replayed():
    timed = run_inline(smooth(), trials=1, time_limit=1.0, folds=2, ranges={"population_size": 20})
    assert all(fit.cut for fit in timed.members)
    replayed = run_inline(smooth(), repeatable(timed))
    assert fingerprint(replayed) == fingerprint(timed)
    reached = max(len(timed.fit_store.fit(fit.key).history) for fit in timed.members)
    for results in (timed, replayed):
        assert trial_table(results.all_trials)["generations"].tolist() == [reached]


def test_resuming_gives_back_the_time_of_the_fits_that_it_redoes_and_retries_failed_ones():
    results = run_inline(smooth(), trials=1, folds=2)
    with Store().transaction() as connection:
        connection.execute(
            "UPDATE fits SET state = iif(fold, 'failed', 'partial'), summary = json_set(summary, '$.seconds', 590)"
        )
    Store().update(results.run.id, seconds=600, settings=dict(results.run.settings, time_limit=600))
    assert fingerprint(carry_out(results.run.id)) == fingerprint(run_inline(smooth(), trials=1, folds=2))
