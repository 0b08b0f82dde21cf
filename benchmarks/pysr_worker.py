"""PySR in an environment of its own, which `peers.pysr` starts. It imports nothing of symlab.

Each line of input is a problem as JSON. Each answer is a line that starts with "front ", since Julia prints too.
PySR compiles for minutes on its first fit, so that fit is a small one that no clock counts.
"""

import json
import os
import tempfile
import time

import numpy as np
from pysr import PySRRegressor


def front(X: np.ndarray, y: np.ndarray, seconds: float, max_nodes: int, seed: int) -> list[str]:
    """Return the best equation of each size, in the variables x0, x1 and so on."""
    with tempfile.TemporaryDirectory() as folder:
        regressor = PySRRegressor(
            binary_operators=["+", "-", "*", "/", "^"],
            unary_operators=["square", "sqrt", "exp", "log", "sin", "cos", "tanh"],
            constraints={"^": (-1, 1)},
            maxsize=max_nodes,
            niterations=10**6,
            precision=64,
            early_stop_condition=1e-16 * float(y.var()),
            procs=0,
            multithreading=False,
            deterministic=True,
            random_state=seed,
            warm_start=True,
            update=False,
            verbosity=0,
            progress=False,
            equation_file=f"{folder}/front.csv",
        )
        # Its own limit is by the wall clock, so on a busy machine it goes on until it has had its time.
        end = time.process_time() + seconds
        while (left := end - time.process_time()) > 0.3:
            regressor.set_params(timeout_in_seconds=left).fit(X, y)
            if regressor.equations_["loss"].min() < regressor.early_stop_condition:
                break
        return list(regressor.equations_["equation"])


if __name__ == "__main__":
    # A running search reads the standard input, in case the user wants to stop it.
    tasks = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    rows = np.random.default_rng(0).uniform(1, 2, (500, 3))
    front(rows, np.sin(rows.prod(axis=1)), 5, 30, 0)
    for line in tasks:
        task = json.loads(line)
        print(
            "front", json.dumps(front(np.array(task.pop("X")), np.array(task.pop("y")), **task)), flush=True
        )
