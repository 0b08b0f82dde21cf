"""The Data page, as a physicist would use it."""

import csv
import io

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from symlab.tables import catalog


def upload(tab, files):
    payloads = [
        {"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()
    ]
    tab.page.locator("input[type=file]").set_input_files(payloads)


def scan_file(position, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "run": 100 + seed,
            "t [µs]": position + rng.normal(size=30),
            "<b>x</b>": rng.normal(size=30),
            "=1+1": rng.uniform(10, 20, 30),
        }
    )
    return b"Scan of March\n" + frame.to_csv(sep=";", decimal=",").encode("cp1252")


def workbook():
    t, config = np.arange(20.0), np.repeat(np.arange(1, 7), 10)
    sheets = {
        "decay": {"t": t + 0.5, "from": t, "until": t + 1, "U": np.exp(-t / 5), "sigma": 0.01},
        "pendulum": {"config": config, "room": np.linspace(19, 21, 60), "period": config**0.5},
    }
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as book:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(book, sheet_name=name, index=False)
    return file.getvalue()


def test_a_scan_is_uploaded_described_kept_and_deleted(tab):
    tab.open("data")
    tab.sees("Simulated detector, not measured data")
    tab.sees("Download SuperCDMS")
    tab.sees("13 source positions")
    tab.screenshot("data-simulated")

    upload(tab, {"doubt.csv": b"x;y\n1,234;5\n2,500;oops\n3,750;8\n4,000;9\n"})
    tab.sees('"1,234" is ambiguous')
    tab.settle()
    tab.screenshot("data-ambiguous")
    tab.select("Decimal mark", "comma")
    tab.sees('Column "y", line 3: "oops" is not a number')
    tab.screenshot("data-incomplete", 1100)
    tab.click("Drop the incomplete rows")
    tab.sees("doubt.csv: 3 rows, 1 feature")

    positions = range(0, -40, -5)
    upload(tab, {f"p{seed}.csv": scan_file(position, seed) for seed, position in enumerate(positions)})
    tab.sees("240 rows and 5 columns, read with separator semicolon, decimal comma, encoding cp1252")
    tab.settle()
    for seed, position in enumerate(positions):
        tab.page.get_by_role("textbox", name=f"p{seed}.csv").fill(str(position))
    tab.type("Cuts", "run < 900")
    tab.click("Add the column")
    expect(tab.page.get_by_label("Cuts", exact=True)).to_have_value("run < 900")
    tab.sees('3 features, target "position" with 8 values')
    tab.sees("constant within every group")
    tab.type("Cuts", "position < 1")
    for name in ("depth", "position"):
        tab.page.get_by_label("Column name").fill(name)
        tab.click("Add the column")
        expect(tab.page.get_by_label("Cuts", exact=True)).to_have_value(f"{name} < 1")
    tab.type("Cuts", "`=1+1` >")
    tab.sees("In the cut")
    tab.type("Unit", "mm")
    expect(tab.page.get_by_label("Unit", exact=True)).to_have_value("mm")
    # Leaving a field applies it, and that must not wipe what is being typed in the next.
    tab.page.get_by_label("Cuts", exact=True).fill("`=1+1` > 12")
    tab.page.get_by_label("Derived columns", exact=True).fill("twice = 2 *")
    tab.sees("position [mm]")
    tab.settle()
    tab.page.keyboard.type(" `<b>x</b>`\n")
    tab.sees("4 features, target")
    tab.settle()
    tab.screenshot("data-scan", 2100)
    assert [entry.name for entry in catalog.listed()] == [
        "p0.csv and 7 more",
        "doubt.csv",
        "Simulated detector",
    ]
    dataset = catalog.load(catalog.listed()[0].id)
    assert dataset.features == ("t [µs]", "<b>x</b>", "=1+1", "twice")
    assert dataset.frame["=1+1"].min() > 12

    tab.open("data")
    tab.page.get_by_text("Rows", exact=True).click()
    with tab.page.expect_download() as download:
        tab.click("Download all rows")
    names, *rows = csv.reader(io.StringIO(download.value.path().read_text(encoding="utf-8")))
    assert "'=1+1" in names
    assert len(rows) == len(dataset.frame) < 240
    tab.unfold("Target, features, cuts and units")
    tab.type("Cuts", "")
    tab.sees("240 rows, 4 features")

    edited = catalog.listed()[0]
    tab.click("Delete")
    tab.page.get_by_role("button", name="Delete this dataset").click()
    tab.sees("p0.csv and 7 more: ")
    tab.settle()
    assert edited not in catalog.listed()

    upload(tab, {"book.xlsx": workbook()})
    tab.click("Use sigma as the errors")
    tab.sees('target "U", errors from "sigma"')
    tab.select("Its bin edges", "from")
    tab.select("Its bin edges", "until")
    tab.page.keyboard.press("Escape")
    tab.sees('bins of "t"')
    tab.screenshot("data-errors", 1500)
    tab.select("Sheet", "pendulum")
    tab.click("config is a setting")
    tab.sees('2 features, target "period"')
    tab.select("Sheet", "decay")
    tab.sees('bins of "t", errors from "sigma"')

    tab.click("Test problem or formula")
    tab.page.get_by_label("Formula for y").wait_for()
    tab.screenshot("data-formula")
    tab.page.get_by_role("button", name="Generate").click()
    tab.sees("E6: 10,000 rows, 3 features")
    tab.settle()
    tab.screenshot("data-problem", 1300)


def test_the_real_table_is_shown_with_its_detector_and_read_only_changes_nothing(real_data, serve, visit):
    with visit(serve("--read-only")) as tab:
        tab.open("data")
        tab.sees("SuperCDMS: 7,151 rows, 19 features")
        for text in ("Pearson correlation", "Distribution by position", "13 source positions", "FAIR-UMN"):
            tab.sees(text)
        tab.screenshot("data-supercdms", 1550)
        main = tab.page.get_by_test_id("stMain")
        assert "imulated" not in main.inner_text()
        assert main.locator("input[type=file]").count() == main.get_by_text("Delete").count() == 0
        assert main.get_by_text("Target, features").count() == 0
