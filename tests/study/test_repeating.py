"""The command that repeats a run names its table, wherever that came from."""

import shlex

import pytest
from searches import TINY

from symlab.cli import app
from symlab.cli import search as search_command
from symlab.study.examples import EXAMPLES
from symlab.study.execution import control
from symlab.study.execution.spare import SPARE
from symlab.study.launching import store_search
from symlab.study.planning.command import repeat_command
from symlab.study.search import Search
from symlab.study.storage.store import Store
from symlab.tables.loading import load_dataset

IN_MEMORY = {"x": list(range(30)), "z": [n % 7 for n in range(30)], "y": [n**2 for n in range(30)]}
CASES = {
    example.name: (example.dataset, example.settings())
    for example in EXAMPLES
    if not example.description.time
}
CASES["no file"] = (lambda: load_dataset(IN_MEMORY, cut="x > 4", derive="w = x*z"), TINY)


@pytest.mark.parametrize("case", CASES)
def test_the_repeat_command_stores_a_run_on_the_same_rows_and_split(case, monkeypatch):
    for owner, name in ((control, "launch"), (SPARE, "prepare"), (search_command, "follow_and_report")):
        monkeypatch.setattr(owner, name, lambda *_, **__: None)
    store, (dataset, settings) = Store(), CASES[case]
    first = Search(store, store.run(store_search(store, dataset(), settings)))
    app(shlex.split(repeat_command(first))[1:], standalone_mode=False)
    again = Search(store, store.runs()[0])
    assert again.run.id != first.run.id and again.run.dataset == first.run.dataset
    assert again.split.labels.tolist() == first.split.labels.tolist()
    assert (again.settings.template, again.settings.per_group) == (settings.template, settings.per_group)
