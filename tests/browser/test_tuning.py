import re
from dataclasses import replace

from playwright.sync_api import expect
from programs import AWKWARD_NAMES
from searches import TINY, run_inline, scan, smooth, wait_until

from symlab.study.analysis.stability import variable_importance
from symlab.study.execution import control
from symlab.study.search import Search
from symlab.study.storage.store import Store


def test_trials_can_be_read_extended_swept_narrowed_and_compared(tab):
    first = run_inline(smooth(), trials=8, name="first")
    page, store = tab.page, Store()
    tab.open("tuning")
    tab.sees("importance")
    tab.screenshot("tuning", 950)
    for title, text in {
        "Size and time": "seconds of fitting",
        "Each hyperparameter": "population_size",
        "All together": "best quarter",
    }.items():
        tab.click(title, "radio")
        tab.sees(text)
        tab.screenshot("tuning-" + title.split()[0].lower())

    tab.click("Add trials")
    tab.type("More trials", "1")
    page.get_by_role("button", name="Add them").click()
    wait_until(lambda: store.run(first.run.id).fits_done > 40)
    assert control.wait(store, first.run.id).fits_done == 45
    tab.open("tuning")
    tab.click("Sweep one hyperparameter")
    tab.type("Values", "20, 30")
    tab.type("Seeds for each value", "1")
    page.get_by_role("button", name="Launch the sweep").click()
    expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile("^sweep of population_size"))
    tab.sees("Importances need")
    sweep = control.wait(store, store.runs()[0].id)
    assert [trial.values["population_size"] for trial in Search(store, sweep).trials()] == [20, 30]

    tab.open(f"tuning?run={first.run.id}")
    tab.click("Narrow the ranges")
    tab.unfold("Folds, seeds")
    expect(page.get_by_label("Seed", exact=True)).to_have_value("1")

    tab.click("Runs", "tab")
    tab.type("Name", "renamed")
    assert store.run(first.run.id).name == "renamed"
    tab.select("Pick one run", "sweep of")
    page.keyboard.press("Escape")
    tab.sees("What differed")
    tab.sees("40:80")
    tab.screenshot("runs", 1400)


def test_awkward_names_are_shown_as_typed_on_the_pages_of_a_run(tab):
    data, target = scan(), "<b>$y$</b> :smile: *a*"
    frame = data.frame.assign(**{name: data.frame.a * (n + 1) for n, name in enumerate(AWKWARD_NAMES)})
    data = replace(
        data,
        name="**bold** `x`",
        frame=frame.rename(columns={"y": target}),
        target=target,
        features=tuple(AWKWARD_NAMES),
    )
    results = run_inline(data, TINY, trials=1)
    tab.open("search")
    assert all(text in tab.chosen("Dataset") for text in (target, data.name))
    tab.go("Results", "Residuals")
    tab.sees(f"true {target}")
    tab.click("Stability", "tab")
    for name in variable_importance(results).index[:10]:
        tab.sees(f"{name} (")
    tab.go("Equations")
    tab.unfold("Scores and variables")
    shown = tab.page.get_by_test_id("stMain").inner_text().replace("\u2060", "")
    assert [name for name in AWKWARD_NAMES if " ".join(name.split()) not in shown] == []
    tab.open("events")
    tab.sees(f"predicted {target}")
