"""What the sliders, the steps of a search and the note on a second run are made of."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from symlab import fit_formula, load_dataset, load_preset, run_search
from symlab.engine.classic.base import MOVES as GENETIC_MOVES
from symlab.engine.refined.proposers import roster
from symlab.expression.parser import parse
from symlab.figures.text import mean_and_spread
from symlab.model import Equation
from symlab.names import label_of
from symlab.study.analysis.last_run import since_the_last_run
from symlab.study.analysis.printed import FEWEST_DIGITS, digits_needed
from symlab.study.analysis.stability import recurring_terms
from symlab.study.analysis.steps import MOVES, steps_of
from symlab.study.fits.curves import fit_plot, term_models
from symlab.study.fits.options import FitOptions
from symlab.study.planning.ranges import draw, narrowed_ranges, with_assignments
from symlab.study.results import Results
from symlab.study.storage.store import Store
from symlab.study.workbench import sources
from symlab.study.workbench.bench import FitRange
from symlab.study.workbench.edit_link import Edit
from symlab.study.workbench.revision import Revision
from symlab.study.workbench.sliders import Sliders
from symlab.study.workbench.work import Work
from symlab.tables import catalog

X = np.linspace(0.2, 8, 80)
DECAY = {"x": X, "y": np.random.default_rng(0).normal(3 * np.exp(-X / 2) + 0.5, 0.05)}


def test_a_slider_gives_the_chi2_of_its_values_and_stays_within_the_bounds():
    fit = fit_formula("A*exp(-x/tau) + c", DECAY, errors=0.05, noise="errors")
    sliders = Sliders(fit.goodness, FitOptions(param=("c=:0.45:",), fix=("A=3",)).constraints())
    assert [each.name for each in sliders.sliders] == ["tau", "c"] and sliders.sliders[1].low >= 0.45
    moved = sliders.at({"A": 3.0, "tau": 2.5, "c": 0.4})
    pulls = (DECAY["y"] - 3 * np.exp(-X / 2.5) - 0.4) / 0.05
    assert moved.chi2 == pytest.approx(pulls @ pulls) and moved.pulls[0] == pytest.approx(pulls)
    assert moved.curves[0] == pytest.approx(3 * np.exp(-sliders.plot.series[0].grid / 2.5) + 0.4)


def test_the_terms_that_are_drawn_alone_add_up_to_the_curve():
    fit = fit_formula("A*exp(-x/tau) - b*x + c", DECAY)
    (series,) = fit_plot(fit.goodness, others=term_models(fit.model)).series
    assert len(series.others) == 3 and sum(series.others.values()) == pytest.approx(series.curve)


def test_a_range_in_the_workbench_fits_only_its_rows_and_survives_a_link():
    dataset = load_dataset(DECAY)
    blank = sources.blank(sources.split_of_dataset(Store(), catalog.keep(dataset), dataset, None))
    work = Work.on(blank)
    work.type("a + b*x", raw=True)
    work.use_range(FitRange("x", 4.0, 7.0))
    rows = (X >= 4) & (X <= 7)
    expected = curve_fit(lambda x, a, b: a + b * x, X[rows], DECAY["y"][rows])[0]
    reopened = Revision.of(blank).with_edit(Edit.from_link(work.now.edit().to_link()))
    for equation in (work.equation, reopened.equation):
        assert [equation.values[name] for name in "ab"] == pytest.approx(expected, rel=1e-5)
    work.use_range(FitRange("x", 20.0, 30.0))
    assert "wider" in work.message and work.bench.within == ("x", 4, 7)


def test_the_steps_of_the_papers_method_are_each_generations_best_and_a_second_run_is_compared():
    settings = with_assignments(load_preset("paper-small"), ["generations=8", "population_size=200"])
    settings = settings.with_changes(trials=1, folds=3)
    first = run_search(load_dataset(DECAY), settings, workers=1)
    key = first.members[0].key
    steps, rows = steps_of(first, key), first.rows.fitted_by(key.fold)
    errors = [np.abs(step.equation.predict(X[rows, None]) - DECAY["y"][rows]).mean() for step in steps]
    assert (
        errors == pytest.approx([step.error for step in steps]) and steps[-1].equation == first.equations[0]
    )
    assert steps[0].move == MOVES["random"] and not since_the_last_run(first, None)

    second = run_search(load_dataset(DECAY), settings.with_method("refined"), workers=1)
    said = since_the_last_run(second, lambda run: Results(second.store, run))
    assert "method went from classic to refined" in said and "different rows" not in said
    assert len(steps_of(second, second.members[0].key)) > 1


def test_every_move_has_words():
    names = {each.name for group in vars(roster).values() if isinstance(group, tuple) for each in group}
    assert names | set(GENETIC_MOVES) <= MOVES.keys()


def test_the_ranges_that_are_shown_hold_the_trials_draws():
    settings = with_assignments(load_preset("paper-small"), ["p_crossover=0.6:0.9"])
    low, high = narrowed_ranges(settings)["p_crossover"]
    drawn = np.array([draw(settings, number)["p_crossover"] for number in range(60)])
    assert high < 0.7 and 0.75 < np.mean((low <= drawn) & (drawn <= high)) < 1
    assert not narrowed_ranges(load_preset("paper-small"))


def test_units_stand_beside_an_equation_and_have_raised_powers():
    columns = ("m [GeV]", "g [m/s^2]")
    typeset = Equation(parse("(m [GeV] - 100)*g", columns), columns).typeset("N")
    assert "GeV" not in typeset.latex(typeset.equation) and r"\text{m/s}{}^{2}" in typeset.latex(
        typeset.units
    )
    assert label_of("I [A]", "mA") == "I [mA]" and label_of("a", "m s^-2") == "a [m s⁻²]"


def test_a_factor_beside_a_fitted_exponent_has_no_unit():
    fit = fit_formula("a*x^p + c", DECAY, unit={"x": "m", "y": "V"})
    assert "m^" not in repr(fit) and " V" in repr(fit)


def test_figures_are_not_more_precise_than_they_can_be():
    assert mean_and_spread("rmse", [1.62]) == "1.62"
    assert digits_needed(Equation(parse("0.1234567891", ["x"]), ("x",)), X[:, None]) == FEWEST_DIGITS


def test_a_term_with_a_value_for_each_group_is_named_so():
    fit = fit_formula("A[run]*exp(-x/tau) + c", DECAY | {"run": np.arange(80) % 2})
    assert recurring_terms(fit.model.equations)[0][0].startswith("c[run]*exp(")
