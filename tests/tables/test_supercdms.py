"""The download, against a loopback server only, and recognising the table however it arrives."""

import hashlib
import socket
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from symlab.errors import InputError
from symlab.tables import catalog, simulated, supercdms
from symlab.tables.groups import group_rows, looks_like_scan
from symlab.tables.loading import load_dataset

BODY = simulated.simulate().frame.iloc[::50].to_csv(index=False).encode()


@pytest.fixture
def point_at(monkeypatch):
    def point(port):
        url = f"http://127.0.0.1:{port}/table.csv"
        entry = replace(supercdms.entry(), url=url, sha256=hashlib.sha256(BODY).hexdigest())
        monkeypatch.setattr(supercdms, "entry", lambda: entry)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    return point


@pytest.fixture
def server(point_at):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.requests = BODY, 200, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


def test_the_table_is_downloaded_once_and_only_when_it_is_named(server):
    load_dataset("simulated")
    assert (supercdms.is_available(), server.requests) == (False, 0)
    assert len(load_dataset("supercdms").y) == len(load_dataset("supercdms").y) == 104
    assert (supercdms.is_available(), server.requests) == (True, 1)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, BODY[:-9], "checksum"), (404, b"", "could not be downloaded")],
    ids=["wrong checksum", "not found"],
)
def test_a_bad_download_is_explained_and_discarded(server, home, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(InputError, match=cause):
        load_dataset("supercdms")
    assert [path for path in home.rglob("*") if path.is_file()] == []


def sources_panel():
    import streamlit as st

    from symlab.ui import session
    from symlab.ui.data import data_sources

    st.session_state.setdefault("carried", {})
    st.session_state.setdefault("page", "Data")
    data_sources.show_sources(session.dataset_id())


def test_one_click_downloads_the_table_and_a_failure_can_be_tried_again(server):
    page = AppTest.from_function(sources_panel, default_timeout=60).run()
    assert (page.button[0].label, server.requests) == ("Download SuperCDMS", 0)
    server.body = b"<html>Sign in to this network</html>"
    assert "checksum" in page.button[0].click().run().error[0].value
    server.body = BODY
    page.button[0].click().run()
    assert (page.button[0].label, catalog.entry(page.session_state["carried"]["data"]).name) == (
        "Use SuperCDMS",
        "SuperCDMS",
    )


def test_a_failed_connection_is_explained(point_at):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        point_at(unheard.getsockname()[1])
        with pytest.raises(InputError, match=r"could not be downloaded.*Kaggle"):
            load_dataset("supercdms")


def test_a_data_folder_serves_only_the_right_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SYMLAB_DATA_DIR", str(tmp_path))
    (tmp_path / "reduced_data.csv").write_bytes(BODY[:-9])
    assert not supercdms.is_available()
    (tmp_path / "reduced_data.csv").write_bytes(BODY)
    assert (supercdms.fetch(), server.requests) == (tmp_path / "reduced_data.csv", 0)


def test_the_real_table_has_the_published_positions_and_counts(real_data):
    dataset = load_dataset("supercdms")
    header = (real_data / "reduced_data.csv").read_text().partition("\n")[0].split(",")
    groups = group_rows(dataset)
    assert (dataset.kind, list(dataset.features), dataset.label("y")) == ("supercdms", header[1:-1], "y [mm]")
    assert groups.values[::-1] == supercdms.POSITIONS
    assert groups.sizes[::-1].tolist() == [924, 500, 613, 395, 357, 376, 747, 567, 634, 560, 386, 606, 486]


def test_the_rows_are_recognised_in_any_archive_order_and_spelling(data_dir, tmp_path):
    frame = pd.read_csv(data_dir / "reduced_data.csv").sample(frac=1, random_state=0).iloc[:, ::-1]
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("other.csv", "a,b\n1,2\n")
        archive.writestr("part.csv", frame[:100].to_csv())
        archive.writestr("folder/whole.csv", frame.rename(columns=lambda name: f" {name.upper()} ").to_csv())
    dataset = load_dataset(tmp_path / "archive.zip")
    assert (dataset.kind, dataset.features, dataset.target) == ("supercdms", supercdms.FEATURES, "y")


def test_other_rows_with_the_same_columns_are_not_the_published_table(real_data, tmp_path):
    frame = pd.read_csv(real_data / "reduced_data.csv").assign(energy=lambda rows: rows.index % 2)
    frame.loc[0, "PArise"] *= 1.001
    frame.to_parquet(tmp_path / "changed.parquet")
    changed = load_dataset(tmp_path / "changed.parquet")
    assert (changed.kind, changed.features) == ("", supercdms.FEATURES)
    assert (
        load_dataset("supercdms", cut="y < 0").kind == load_dataset("supercdms", target="PArise").kind == ""
    )


def test_the_simulated_detector_is_a_seeded_scan_with_the_same_columns():
    dataset = load_dataset("simulated")
    assert (dataset.kind, dataset.features) == ("simulated", supercdms.FEATURES)
    assert looks_like_scan(dataset)
    assert group_rows(dataset).values[::-1] == supercdms.POSITIONS
    assert dataset.frame.equals(simulated.simulate().frame)
    assert not dataset.frame.equals(simulated.simulate(seed=1).frame)


def test_as_on_the_real_detector_unseen_simulated_positions_are_harder_than_random_rows():
    dataset = load_dataset("simulated")
    X = np.c_[dataset.X * 1e6, np.ones(len(dataset.y))]

    def error(folds):
        residuals = [
            X[folds == fold] @ np.linalg.lstsq(X[folds != fold], dataset.y[folds != fold])[0]
            - dataset.y[folds == fold]
            for fold in np.unique(folds)
        ]
        return np.sqrt(np.mean(np.concatenate(residuals) ** 2))

    assert 1.05 * error(np.arange(len(X)) % 13) < error(group_rows(dataset).labels) < dataset.y.std() / 3


def test_the_published_rows_are_one_entry_with_one_name_whatever_file_they_came_in(real_data, tmp_path):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.write(real_data / "reduced_data.csv", "table.csv")
    for source in ("supercdms", tmp_path / "archive.zip"):
        catalog.keep(load_dataset(source))
    assert [entry.name for entry in catalog.listed()] == ["SuperCDMS"]
