"""What the user knows: said on the Search page, and shown with the results."""

import numpy as np
import pandas as pd
from searches import run_inline

from symlab.study.settings import from_toml, load_preset
from symlab.tables.loading import load_dataset


def test_a_form_for_each_group_is_shown_and_can_be_searched_again_with_more_knowledge(tab, tmp_path):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(3), 25)
    t = rng.uniform(0, 8, 75)
    U = (1.3 + group**2) * np.exp(-t / 2.7) + rng.normal(0, 0.02, 75)
    frame = pd.DataFrame(
        {"cell": np.array(["a", "b", "<c>"])[group], "bias": 10 * group, "t [s]": t, "U [V]": U}
    )
    frame.to_csv(path := tmp_path / "decays.csv", index=False)
    dataset = load_dataset(path, groups="cell", features=["t [s]"])
    settings = load_preset().with_changes(folds=2, template="A*exp(-t/tau)", per_group=True)
    run = run_inline(dataset, settings).run

    tab.open(f"results?run={run.id}")
    tab.sees("A[<c>]")
    tab.select("In each group, against", "bias")
    tab.screenshot("per-group", 1500)
    tab.go("Search", "Tuning")
    tab.click("Clone with changes")
    tab.select("Rules", "decreasing:t")
    tab.type("Domain", "t=0:")
    tab.sees("COL=LOW:HIGH")
    tab.type("Domain", "t=0:20")
    tab.sees("Rows are held out within each group")
    tab.screenshot("what-you-know", 900)
    tab.unfold("settings file")
    with tab.page.expect_download() as download:
        tab.click("Save these settings")
    saved = from_toml(download.value.path().read_bytes())
    assert saved.template == settings.template and saved.per_group
    assert saved.require == ("decreasing:t [s]",) and saved.domain == {"t": (0, 20)}
