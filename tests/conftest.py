import os
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from processes import worker_of

DATA_DIR = Path(os.environ.get("SYMLAB_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty store for each test, so that none touches the user's."""
    monkeypatch.setenv("SYMLAB_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SYMLAB_DATA_DIR", raising=False)
    yield tmp_path / "home"
    # A worker outlives whatever launched it, a failed test too.
    for lock in (tmp_path / "home").glob("workers/*/worker.lock"):
        if worker := worker_of(lock.parent.name):
            with suppress(psutil.NoSuchProcess):
                worker.kill()


@pytest.fixture(scope="session")
def data_dir():
    """The folder that holds the real SuperCDMS files."""
    if not (DATA_DIR / "reduced_data.csv").exists():
        pytest.skip("needs the SuperCDMS data: set SYMLAB_DATA_DIR")
    return DATA_DIR.resolve()


@pytest.fixture
def real_data(data_dir, monkeypatch):
    """Make the built-in name `supercdms` available."""
    monkeypatch.setenv("SYMLAB_DATA_DIR", str(data_dir))
    return data_dir


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that the tests need, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
