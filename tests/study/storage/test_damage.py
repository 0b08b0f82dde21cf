import pytest
from searches import run_inline, smooth

from symlab.errors import InputError
from symlab.study.execution import control
from symlab.study.results import open_results
from symlab.study.storage.store import Store


@pytest.mark.parametrize("start", [0, 4096], ids=["from its header on", "behind a whole header"])
def test_a_damaged_store_says_how_to_go_on_and_that_way_works(start):
    run_inline(smooth(), trials=1, folds=2)
    path = Store().path
    content = path.read_bytes()
    path.write_bytes(content[:start].ljust(len(content), b"x"))
    with pytest.raises(InputError, match=r"runs\.sqlite is damaged.*rename the file"):
        Store().runs()
    path.rename(path.with_suffix(".damaged"))
    assert Store().runs() == []


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("fits", "summary"),
        ("fits", "equation"),
        ("fits", "detail"),
        ("trials", "hyperparameters"),
        ("attachments", "content"),
    ],
)
def test_a_damaged_record_names_its_run_which_can_be_deleted(table, column):
    run_id = run_inline(smooth(), trials=1, folds=2).run.id
    with Store().transaction() as connection:
        connection.execute(f"UPDATE {table} SET {column} = substr({column}, 1, 30)")
    with pytest.raises(InputError, match=f"damaged.*symlab delete {run_id}"):
        results = open_results(run_id)
        results.fit_store.fit(results.members[0].key)
    control.delete(Store(), run_id)
    assert Store().runs() == []
