"""Home, Equations and Predict lead on, and a stopped run is shown for what it is."""

import json
import re

import numpy as np
import pytest
from searches import run_inline, run_of_form, scan, smooth
from visitor import PAGES, Visitor

import symlab
from symlab.expression.parser import parse
from symlab.model import Equation, Model
from symlab.paths import READ_ONLY_VARIABLE
from symlab.study.results import open_results
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog
from symlab.tables.loading import load_dataset

pytestmark = pytest.mark.usefixtures("workers")


def test_an_example_has_a_page_of_its_own_so_that_home_still_offers_the_others():
    tab = Visitor().click("Run")
    assert tab.page == "example" and tab.reload().app.title[0].value == "A law from nine rows"
    assert len(tab.go("home").find("Run")) == 5
    assert tab.follow("Watch it").offers("Stop")


def test_a_stopped_run_counts_only_its_finished_folds_on_every_page(workers):
    catalog.keep(scan())
    workers.fits_before_a_stop = 2
    tab = Visitor("search").set("Method", "classic").click("Launch").click("Stop")
    results = open_results(tab["Run"])
    assert [fit.state for fit in results.best.fold_fits] == ["done", "done", "partial"]
    assert "the mean of 2 equations" in tab.go("equations").text
    assert "All 2 equations" in [link.value for link in tab.go("results").app.get("page_link")]
    assert "in no score: fold 3" in tab.open_tab("Folds").text
    listed = tab.go("search", tab="runs").app.dataframe[0].value
    assert listed["best trial's validation RMSE"][0] == results.validation.rmse
    mean = np.mean(
        [results.fit_store.equation(fit.key).predict(results.dataset.X) for fit in results.members], 0
    )
    shown = tab.go("detector", tab="events").app.metric[0].value
    assert np.abs(mean - float(re.match(r"[-\d.]+", shown.replace("\\", ""))[0])).min() < 0.5


def test_finalise_takes_the_equation_that_was_picked_on_the_front(workers):
    results = run_inline(smooth())
    key, point = max(
        (
            (key, point)
            for key in results.scored
            for point in results.fit_store.fit(key).front
            if point.equation.variables
        ),
        key=lambda pair: pair[1].equation.nodes,
    )
    tab = Visitor("equations", tab="front").set("Fit (trial.fold)", key.label)
    tab.set("Size", str(point.equation.nodes)).reload().follow("Finalise it").click("Finalise").repeat()
    new, old = Store().runs()
    workers.finish(new.id)
    (final,) = open_results(new.id).equations

    def form(equation):
        return [node if not isinstance(node, float) else "c" for node in equation.raw_program().postfix]

    assert form(final) == form(point.equation) and old == results.run
    assert tab.rerun()["Run"] == new.id and "one equation, fitted on all training rows" in tab.text


def test_predict_shows_enough_digits_to_tell_a_value_from_its_limits():
    x = np.linspace(0, 1, 50)
    y = 32768 + 0.1 * x + np.random.default_rng(0).normal(0, 0.012, 50)
    fit = symlab.fit_formula("a + b*x", {"x": x, "y": y}, errors=0.012)
    tab = Visitor("predict", model=saved.save(fit.model, "clock")).upload("new.csv", b"x\n0.5\n0.25\n")
    table = tab.app.dataframe[-1]
    formats = json.loads(table.proto.columns)
    cells = [
        formats[name]["type_config"]["format"] % table.value[name].iloc[0] for name in list(table.value)[:3]
    ]
    assert len(set(cells)) == 3 and all(re.fullmatch(r"32768\.\d{1,3}", cell) for cell in cells)


def test_predict_matches_a_column_without_its_unit_and_lets_the_user_say_otherwise():
    model = Model((Equation(parse("2*X0", ["L [m]"]), ("L [m]",)),), "T", units={"L [m]": "m"})
    tab = Visitor("predict", model=saved.save(model, "mine")).upload("new.csv", b"L,width\n100,3\n200,4\n")

    def predictions():
        return tab.app.dataframe[-1].value["prediction"].tolist()

    assert predictions() == [200, 400] and "taken to be in m" in tab.text
    assert tab.set("Unit for L [m]", "cm") and predictions() == pytest.approx([2, 4])
    assert tab.set("Column for L [m]", "width") and predictions() == [6, 8]
    tab.upload("other.csv", b"p,q\n1,2\n3,4\n")
    assert tab.errors == [] and "which other.csv lacks" in tab.text


def test_a_visitor_who_can_start_nothing_is_led_to_results_and_told_to_press_nothing_absent(monkeypatch):
    run = run_of_form(smooth(), "k*a*b", "shown").run
    unsearched = catalog.keep(load_dataset("E1"))
    saved.listed()
    monkeypatch.setenv(READ_ONLY_VARIABLE, "1")
    assert "200 events" in Visitor("predict").text
    assert Visitor().follow("shown")["Run"] == run.id
    absent = re.compile("launch|press find|give some ranges|upload|save it|a search makes", re.IGNORECASE)
    for address in ({}, {"data": unsearched}):
        for page in PAGES.values():
            tab = Visitor(page, **address)
            assert tab.errors == [] and not absent.findall(tab.text), page
