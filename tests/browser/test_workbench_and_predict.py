import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit
from playwright.sync_api import expect
from programs import AWKWARD_NAMES, CLASSIC, random_program

import symlab
from symlab.export import export
from symlab.expression.program import Program
from symlab.expression.terms import sum_of
from symlab.model import Equation, Model, Scaling
from symlab.study.launching import run_search
from symlab.study.settings import load_preset
from symlab.study.workbench import saved
from symlab.study.workbench.edits import with_parameters
from symlab.tables import catalog, supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset

NAMES = AWKWARD_NAMES[:13]
# The dashboard's own KaTeX, which throws on an error when it is called directly.
KATEX = next((Path(streamlit.__file__).parent / "static").rglob("katex.*.js")).name
RENDER = """async ([file, latex]) => {
    const katex = Object.values(await import("/static/js/" + file)).find(entry => entry.renderToString);
    return katex.renderToString(latex, {displayMode: true, strict: "error"});
}"""


def formula_box(tab):
    return tab.page.get_by_role("textbox", name="Formula")


def type_formula(tab, text):
    field = formula_box(tab)
    field.fill(text)
    field.press("Control+Enter")
    tab.settle()


def formula(tab):
    expect(formula_box(tab)).not_to_be_empty()
    return formula_box(tab).input_value()


def rmse(tab):
    """The equation's first RMSE, as the table shows it."""
    return float(
        tab.page.locator(".text-table", has_text="linear regression")
        .locator("tbody tr")
        .first.locator("td")
        .last.inner_text()
    )


def download(tab, button):
    with tab.page.expect_download() as waiting:
        tab.page.get_by_role("button", name=button).click()
    return Path(waiting.value.path())


def upload(tab, place, name, content):
    place.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )
    tab.settle()


def typeset_text(tab):
    return "".join(tab.page.locator(".katex-html").all_text_contents()).replace("\xa0", " ").replace("μ", "µ")


def test_a_typed_formula_is_refitted_saved_and_used_to_predict_whatever_the_columns_are_called(tab):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, len(NAMES))), columns=NAMES)
    target = "<i>y</i>"
    frame[target] = frame.to_numpy() @ np.arange(1.0, 14) + np.random.default_rng(1).normal(0, 0.1, 300)
    catalog.keep(Dataset("awkward", frame, target, NAMES))
    tab.open("workbench")
    tab.sees("Type a formula above")
    tab.screenshot("workbench-empty")
    type_formula(tab, "2*`gama`")
    tab.sees("Did you mean gamma?")
    formula_box(tab).fill(" + ".join(f"`{name}`" for name in NAMES))
    tab.click("Standardised", "radio")
    tab.click("Raw", "radio")
    assert all(name.removesuffix(" [µs]") in typeset_text(tab) for name in (*NAMES, target))
    assert rmse(tab) > 10
    tab.click("Weigh terms")
    tab.click("Refit")
    tab.sees("300 rows; 286 degrees of freedom")
    assert rmse(tab) < 0.15
    tab.click("Round")
    tab.page.get_by_role("menuitem", name="2 significant figures").click()
    tab.settle()
    assert formula(tab).startswith("c1*N + c2*E + c3*I + c4*S + c5*gamma + c6*lambda + c7*`Δt [µs]`")

    rounded = formula(tab)
    tab.open(tab.page.url.removeprefix(tab.server.url + "/"))
    expect(formula_box(tab)).to_have_value(rounded)
    tab.select("Terms to drop", "5: c5*gamma")
    tab.page.keyboard.press("Escape")
    tab.click("Drop")
    assert "gamma" not in formula(tab) and rmse(tab) > 3
    tab.click("Undo")
    expect(formula_box(tab)).to_have_value(rounded)
    tab.click("Tree", "tab")
    expect(tab.page.get_by_test_id("stGraphVizChart").locator("svg text").first).to_be_visible()
    labels = tab.page.get_by_test_id("stGraphVizChart").locator("svg text").all_text_contents()
    assert set(NAMES) <= set(labels)
    tab.click("Variables", "tab")
    tab.sees("others at their medians")

    tab.click("Save and export", "tab")
    model = symlab.load_model(download(tab, "Download the model"))
    assert (
        model.equations[0].formula().startswith("1*N + 2*E + 3*I")
        and "test" not in model.provenance["scores"]
    )
    tab.click("C and C++", "radio")
    assert download(tab, "my_equation.c").read_text(encoding="utf-8") == export(model, "c")
    tab.click("Save as a model")
    tab.click("Predict with it", "link")
    tab.sees("This model has no intervals")
    events = frame[:20].astype(object)
    events.loc[2, "<b>x</b>"], events.loc[3, "=1+1"] = "n.a.", 99.0
    upload(
        tab,
        tab.page.get_by_test_id("stMain"),
        "events.csv",
        events.iloc[:, ::-1].to_csv(index=False).encode(),
    )
    tab.sees("1 event could not be computed")
    tab.sees(f"On the 20 rows with {target}")
    tab.screenshot("predict-upload", 1700)
    # A table's toolbar floats above it.
    rows = tab.page.get_by_test_id("stDataFrame").last.bounding_box()
    assert (
        tab.page.get_by_role("button", name="Download CSV").bounding_box()["y"] > rows["y"] + rows["height"]
    )
    result = pd.read_csv(download(tab, "Download CSV"))
    np.testing.assert_allclose(result["prediction"], model.predict(events.replace("n.a.", np.nan)), 1e-12)
    assert "<b>x</b>" in result["problem"][2] and result["outside_range"][3] == "'=1+1"

    tab.go("Workbench")
    expect(formula_box(tab)).to_have_value(rounded)
    tab.click("Save and export", "tab")
    tab.click("Start a search from it")
    expect(tab.page.get_by_test_id("stMain").locator("h1").first).to_have_text("Search")

    mass = np.geomspace(1500, 8000, 40)
    spectrum = 7e-3 * (1 - mass / 13000) ** 8 / (mass / 13000) ** 5
    columns = {"m": mass, "y": spectrum * np.random.default_rng(2).normal(1, 0.05, 40), "dy": 0.05 * spectrum}
    expected = symlab.fit_formula("N*(1 - m/13000)^p/(m/13000)^q", columns, errors="dy", fix={"q": 5})
    tab.open(f"workbench?dataset={catalog.keep(expected.goodness.dataset)}")
    type_formula(tab, expected.formula)
    tab.unfold("Starts, constraints, quantities and noise")
    tab.type("Fixed", "q=5")
    tab.reload()
    tab.sees(f"χ² = {expected.chi2:.1f} on 38 degrees of freedom")
    assert download(tab, "LaTeX").read_text(encoding="utf-8") == expected.latex()
    tab.click("For print")
    assert download(tab, "PDF").read_bytes().startswith(b"%PDF")


def test_a_run_s_equation_opens_from_a_link_and_its_model_predicts_with_intervals(real_data, tab):
    settings = load_preset().with_changes(ranges={"generations": 2})
    results = run_search(load_dataset("supercdms"), settings, workers=1)
    point = results.fit_store.fit(results.best.fits[2].key).front[-1].equation
    tab.open(f"workbench?run={results.run.id}&trial=0&fold=2&nodes={point.nodes}")
    assert formula(tab) == with_parameters(point).written().text()
    fold = results.rows.labels == 2
    assert rmse(tab) == float(f"{results.score(point.predict(results.dataset.X), fold).rmse:.3g}")
    tab.screenshot("workbench", 1100)
    tab.click("Standardised", "radio")
    tab.sees("Formula, in standardised units")
    tab.screenshot("workbench-standardised", 1100)
    tab.click("Refit")
    tab.sees("each of the 8 groups")
    tab.screenshot("workbench-constants", 1500)

    tab.click("Open an equation")
    dialog = tab.page.get_by_role("dialog")
    dialog.get_by_role("radio", name="The paper").click()
    tab.settle()
    expect(dialog.get_by_text("published reference")).to_be_visible()
    opener = dialog.get_by_role("button", name="Open", exact=True)
    expect(opener).to_have_count(1)
    opener.click()
    tab.sees("so none of them is unseen to it")
    tab.click("Tree", "tab")
    tab.sees("A protection fired on")
    tab.screenshot("workbench-tree", 2200)
    tab.click("Simplify")
    tab.sees(re.compile("with the same values|No shorter form"))

    tab.open(f"predict?run={results.run.id}")
    tab.sees("Bias shared by a position")
    tab.click("The dataset in use", "radio")
    tab.sees("7,151 events")
    tab.screenshot("predict", 1400)
    result = pd.read_csv(io.BytesIO(download(tab, "Download CSV").read_bytes()))
    np.testing.assert_allclose(result["upper_90"], results.model.interval(results.dataset.frame).upper)
    assert (result["upper_90"] - results.predicted).median() > results.model.uncertainty.bias
    tab.click("Upload a model file")
    newer = json.dumps({"format": "symlab-model", "version": 99}).encode()
    upload(tab, tab.page.get_by_test_id("stPopoverBody"), "new.json", newer)
    expect(tab.page.get_by_text("from a newer symlab")).to_be_visible()


def test_large_equations_and_odd_names_fit_the_page_and_read_only_saves_nothing(serve, visit):
    rng, data = np.random.default_rng(0), load_dataset("simulated")
    large = Equation(
        random_program(rng, 350, 19, CLASSIC), tuple(supercdms.FEATURES), Scaling.standard(data.X)
    )
    count = len(AWKWARD_NAMES)
    program = sum_of(
        [*map(Program.variable, range(count)), *(random_program(rng, 12, count) for _ in range(12))]
    )
    odd = Model(
        (Equation(program, AWKWARD_NAMES), Equation(random_program(rng, 350, count, CLASSIC), AWKWARD_NAMES)),
        "$y$",
    )
    with visit(serve("--read-only")) as tab:
        tab.open(f"workbench?model={saved.save(Model((large,), 'y'), 'large')}")
        for units in ("Standardised", "Raw"):
            tab.click(units, "radio")
            widths = tab.page.locator(".katex-html .base:visible").evaluate_all(
                "all => all.map(e => e.offsetWidth)"
            )
            assert 200 < max(widths) < 960
            tab.screenshot(f"workbench-large-{units}", 1000)
        tab.click("Save and export", "tab")
        for button in ("Save as a model", "Start a search from it", "Simplify"):
            expect(tab.page.get_by_role("button", name=button)).to_have_count(0)
        tab.open(f"workbench?model={saved.save(odd, 'odd')}")
        tab.sees("It cannot be scored here")
        assert all(
            name.replace("\n", " ").removesuffix(" [µs]") in typeset_text(tab)
            for name in AWKWARD_NAMES
            if "'" not in name and "`" not in name
        )
        tab.screenshot("workbench-odd", 1500)
        for model in (odd, Model((large,) * 5, "y")):
            assert "katex-display" in tab.page.evaluate(RENDER, [KATEX, export(model, "latex")])
        tab.open("predict")
        assert tab.page.locator("input[type=file]").count() == 0
        tab.sees("Say above which column is which")
        expect(tab.page.get_by_test_id("stAlertContentError")).to_have_count(0)
