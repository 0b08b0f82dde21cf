import subprocess
import sys

import pytest

from symlab.engine import warmup
from symlab.fitting import cache


@pytest.mark.parametrize("home", ["engine", "fitting", "expression"])
def test_editing_a_file_that_a_kernel_imports_at_one_remove_gives_it_a_new_cache(home, tmp_path, monkeypatch):
    for package in ("engine", "fitting", "expression"):
        (tmp_path / package).mkdir()
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    (tmp_path / "engine/top.py").write_text("from symlab.engine.middle import f\n")
    (tmp_path / "engine/middle.py").write_text(f"from symlab.{home}.bottom import (\n    g,\n)\n")

    def digest_with(name, text):
        (tmp_path / home / name).write_text(text)
        return cache.source_digest.__wrapped__(tmp_path / "engine/top.py")

    first = digest_with("bottom.py", "g = 1")
    assert digest_with("unrelated.py", "h = 1") == first
    assert digest_with("bottom.py", "g = 2") != first


def test_a_read_only_installation_keeps_compiled_code_in_the_users_cache(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(cache.os, "access", lambda path, mode: False)
    assert not cache.cache_folder.__wrapped__().is_relative_to(cache.PACKAGE)


def test_warming_up_is_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(warmup, "cache_folder", lambda: tmp_path / "cache")
    assert not warmup.is_compiled()
    warmup.warm_up()
    assert warmup.is_compiled()


def test_asking_whether_the_engine_is_compiled_loads_neither_numba_nor_gplearn():
    code = "import sys; from symlab.engine.warmup import is_compiled; is_compiled(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "gplearn", "sklearn"} & set(modules.split())
