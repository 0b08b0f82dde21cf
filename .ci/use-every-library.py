"""Goes once through each dependency that a default search leaves alone. It writes into the current folder."""

import json
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import distributed
import h5py
import numpy as np
import pandas as pd
import uproot
from astropy.table import Table

from symlab import SymbolicRegressor, load_dataset
from symlab.cli import app


def symlab(line: str) -> str:
    with redirect_stdout(StringIO()) as output:
        assert not app(line.split(), standalone_mode=False), line
    return output.getvalue()


def main() -> None:
    t = np.linspace(0, 10, 60)
    frame = pd.DataFrame({"t": t, "y": 5 * np.exp(-t / 2) + np.random.default_rng(0).normal(0, 0.02, 60)})
    columns = {name: frame[name].to_numpy() for name in frame}
    frame.to_parquet("decay.parquet")
    Path("decay.csv").write_text(frame.to_csv(index=False, sep=";", decimal=","), encoding="utf-16")
    Table(columns).write("decay.fits")
    with h5py.File("decay.h5", "w") as file:
        file["decay"] = frame.to_records(index=False)
    with uproot.recreate("decay.root") as file:
        file.mkrntuple("decay", columns)
    for kind in ("parquet", "csv", "fits", "h5", "root"):
        assert np.allclose(load_dataset(f"decay.{kind}", target="y").y, frame.y), kind

    fitted = json.loads(symlab("fit A*exp(-t/tau) decay.csv --unit t=ms --out decay.json --json"))
    assert abs(fitted["parameters"]["tau"]["value"] - 2) < 0.05
    symlab("plot decay.json decay.csv --out decay.pdf")
    assert "exp" in symlab("export decay.json --format sympy")
    assert "--public" in symlab("--help")

    tuning = "search decay.csv --method gplearn --set population_size=20:30 --set generations=2 --folds 2 --trials 2"
    with distributed.LocalCluster(
        1, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp", processes=False
    ) as cluster:
        run = json.loads(symlab(f"{tuning} --scheduler {cluster.scheduler_address} --json"))["run"]
    assert "<math" in symlab(f"report {run}")
    assert SymbolicRegressor(generations=2).fit(frame[["t"]], frame.y).score(frame[["t"]], frame.y) > 0.9


if __name__ == "__main__":
    main()
