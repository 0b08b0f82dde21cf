import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.tables import catalog, stored
from symlab.tables.describing import describe
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.loading import load_dataset


@pytest.fixture
def file(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Title\nΔt,b,day,s,y\n0.1,2,mon,1,3\n1e-300,oops,mon,2,4\n3,4,tue,3,5\n5,1,tue,1,9\n7,3,wed,2,-1\n",
        "utf-8",
    )
    return tmp_path / "t.csv"


@pytest.fixture
def dataset(file):
    options = {"groups": "day", "errors": "s", "derive": "r = `Δt` / (b + 0.1)", "unit": "y=mm"}
    return load_dataset(file, cut="y > 0", drop_incomplete=True, **options)


def test_a_dataset_reopens_as_it_was_after_its_file_is_gone(dataset, file):
    id = catalog.keep(dataset)
    file.unlink()
    kept = catalog.load(id)
    pd.testing.assert_frame_equal(kept.frame, dataset.frame, check_exact=True)
    np.testing.assert_equal(vars(replace(kept, frame=None)), vars(replace(dataset, frame=None, table=None)))
    assert catalog.content_id(kept) == id


def test_a_kept_dataset_can_be_described_anew_with_its_cut_rows_and_bad_cells(dataset):
    id = catalog.keep(dataset)
    table = catalog.load_source(id, catalog.load(id))
    assert describe(table, replace(dataset.request.description, cut=())).y.tolist() == [3, 5, 9, -1]
    with pytest.raises(InputError, match='Column "b", line 4: "oops"'):
        describe(table)


def test_the_id_follows_the_rows_and_their_roles_but_not_the_name(dataset):
    assert catalog.keep(dataset) == catalog.keep(replace(dataset, name="copy"))
    assert [entry.name for entry in catalog.listed()] == ["copy"]
    others = [
        replace(dataset, frame=dataset.frame.assign(b=dataset.frame["b"] + 1e-12)),
        replace(dataset, frame=dataset.frame.assign(day=["mon", "mon", "tue"])),
        replace(dataset, features=("b",)),
        replace(dataset, error_columns=ErrorColumns()),
    ]
    assert len({catalog.content_id(other) for other in [dataset, *others]}) == 5


def test_a_deleted_dataset_keeps_its_rows_until_it_is_purged(dataset, home):
    id = catalog.keep(dataset)
    catalog.unlist(id)
    catalog.purge(())
    assert catalog.listed() == []
    assert catalog.load(id).y.tolist() == dataset.y.tolist()
    catalog.purge({id})
    with pytest.raises(InputError, match="no dataset"):
        catalog.load(id)
    assert list(home.rglob("*.parquet")) == []


def test_purging_spares_what_is_on_the_list(dataset):
    id = catalog.keep(dataset)
    catalog.purge({id})
    assert [entry.id for entry in catalog.listed()] == [id]


def test_two_descriptions_of_the_same_rows_store_them_once_and_outlast_each_other(dataset, home):
    first = catalog.keep(dataset)
    second = catalog.keep(replace(dataset, units={"y": "furlong"}), alike=first)
    assert (home / "datasets" / first / "rows.parquet").samefile(home / "datasets" / second / "rows.parquet")
    catalog.unlist(first)
    catalog.purge({first})
    assert catalog.load(second).y.tolist() == dataset.y.tolist()


def test_a_write_that_fails_leaves_nothing_behind(dataset, home, monkeypatch):
    def fail(*_, **__):
        raise OSError("disk full")

    monkeypatch.setattr(stored, "write_record", fail)
    with pytest.raises(InputError, match="disk full"):
        catalog.keep(dataset)
    assert catalog.listed() == list(home.rglob("*.parquet")) == []


def test_damaged_rows_are_explained_and_mended_by_keeping_them_again(dataset, home):
    id = catalog.keep(dataset)
    (home / "datasets" / id / "rows.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        catalog.load(id)
    assert len(catalog.load(catalog.keep(dataset)).y) == 3


def test_a_newer_format_is_explained_and_never_purged(dataset, home):
    id = catalog.keep(dataset)
    record = home / "datasets" / id / "dataset.json"
    record.write_text(json.dumps({"format": stored.FORMAT + 1}))
    catalog.purge({id})
    with pytest.raises(InputError, match="newer symlab"):
        catalog.load(id)


def test_an_id_is_never_a_path(dataset):
    with pytest.raises(InputError, match="no dataset"):
        catalog.load(f"../datasets/{catalog.keep(dataset)}")


def test_a_damaged_record_hides_no_other_dataset(dataset, home):
    damaged, whole = catalog.keep(dataset), catalog.keep(replace(dataset, units={"y": "furlong"}))
    (home / "datasets" / damaged / "dataset.json").write_text("{}")
    assert [entry.id for entry in catalog.listed()] == [whole]


def test_several_errors_and_bins_are_kept(file):
    options = {"errors": "s", "errors_above": "y", "errors_below": "y", "bins": "Δt=s,s", "target": "b"}
    dataset = load_dataset(file, drop_incomplete=True, **options)
    assert catalog.load(catalog.keep(dataset)).error_columns == dataset.error_columns


def test_a_nan_with_a_sign_is_no_damage(dataset):
    assert catalog.load(catalog.keep(replace(dataset, frame=dataset.frame.assign(spare=-np.nan)))).y.size == 3


@pytest.mark.parametrize("file", ["rows.parquet", "dataset.json"])
def test_a_flipped_bit_in_a_dataset_of_version_1_is_harmless_or_reported(home, file):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "store-version-1", home)
    whole, path = catalog.load("afa01188e3e51d04"), home / "datasets" / "afa01188e3e51d04" / file
    content, reported = path.read_bytes(), 0
    for at in range(0, len(content), len(content) // 60):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            read = catalog.load("afa01188e3e51d04")
        except InputError as error:
            reported += "Load its file again" in str(error)
        else:
            assert all(
                np.array_equal(getattr(read, name), getattr(whole, name)) for name in ("X", "y", "errors")
            )
    assert reported > 20


def test_a_dataset_of_format_2_opens_with_its_errors_and_bins(home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "datasets-format-2", home / "datasets")
    dataset = catalog.load(catalog.listed()[0].id)
    np.testing.assert_array_equal(
        [dataset.error_bars, dataset.bins["x"]], [[[3, 10], [5, 6]], [[0, 2], [2, 4]]]
    )


def test_datasets_of_format_4_open_with_their_events_classes_and_time(home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "datasets-format-4", home / "datasets")
    events, classes, trace = sorted(
        (catalog.load(entry.id) for entry in catalog.listed()), key=lambda each: len(each.y)
    )
    assert events.events.tolist() == [1.0, 2.5, 2.75, 3.0, 7.0] and events.y.tolist() == [1, 3, 1, 0]
    assert classes.classes == ("ER", "NR") and classes.y.tolist() == [0, 1, 0, 1, 1, 0]
    assert trace.time == "t" and trace.y[-1] == 2**-7


def test_a_dataset_of_format_3_opens_with_its_covariance(home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "datasets-format-3", home / "datasets")
    dataset = catalog.load(id := catalog.listed()[0].id)
    np.testing.assert_array_equal(dataset.covariance, np.diag([3.0, 7, 8]) + 0.5)
    assert catalog.load_source(id, dataset).covariance.shape == (4, 4)
