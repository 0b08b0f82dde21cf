import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import platformdirs
import pytest

import symlab
from symlab.engine import warmup
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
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
    monkeypatch.setattr(cache, "PACKAGE", Path(cache.__file__))
    assert cache.cache_folder.__wrapped__().is_relative_to(platformdirs.user_cache_path("symlab", False))


def test_warming_up_is_remembered(tmp_path, monkeypatch):
    for module in (cache, warmup):
        monkeypatch.setattr(module, "ready_marker", lambda: tmp_path / "ready")
    assert not warmup.is_compiled()
    warmup.warm_up()
    assert warmup.is_compiled()


def test_another_kind_of_processor_does_not_count_as_compiled():
    warmup.warm_up()
    code = "from symlab.fitting.cache import is_compiled; print(is_compiled())"
    answers = [
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | more, text=True).strip()
        for more in ({}, {"NUMBA_CPU_NAME": "no such processor"})
    ]
    assert answers == ["True", "False"]


def test_no_search_or_fit_needs_code_that_the_warm_up_left_out():
    """In a fresh process, since what is on disk may have been compiled by other tests."""
    warmup.warm_up()
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True)
    warmed, left_out = done.stdout.splitlines()
    assert "descend" in warmed and left_out == "[]"


def test_asking_whether_the_engine_is_compiled_loads_neither_numba_nor_gplearn():
    code = "import sys; from symlab.fitting.cache import is_compiled; is_compiled(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "gplearn", "sklearn"} & set(modules.split())


def loaded_code():
    functions = [found for found in gc.get_objects() if type(found).__name__ == "CPUDispatcher"]
    return {f"{function.__name__}{types}" for function in functions for types in function.signatures}


def search_and_fit_in_every_way():
    random = np.random.default_rng(1)
    X, groups, ones = random.uniform(0, 5, (120, 2)), np.arange(120) % 10, np.ones(120)
    law, noise, names = 40 * np.exp(-X[:, 0]) + X[:, 1], random.normal(size=120), ("a", "b")
    counts = random.poisson(law).astype(float)
    for problem in (
        Problem(np.asfortranarray(X), law * (1 + noise / 20), names),
        Problem(X, law + noise[groups], names, groups),
        Problem(np.c_[groups + noise, X[:, 0]], groups * 1.5, names, groups),
        Problem(X, law + random.standard_t(1, 120), names),
        Problem(X, counts, names),
        Problem(X, law + noise, names, None, ones, np.array([ones, 2 * ones])),
    ):
        for method in warmup.COMPILED_METHODS:
            fit(problem, METHODS[method].recipe({"generations": 2, "population_size": 30}), 0)
    for kind in ("constant", "relative", "poisson", "robust"):
        symlab.fit_formula("A*exp(-t/tau) + c", {"t": X[:, 0], "y": counts}, noise=kind)


if __name__ == "__main__":
    warmup.call_compiled_code()
    print(warmed := loaded_code())
    search_and_fit_in_every_way()
    print(sorted(loaded_code() - warmed))
