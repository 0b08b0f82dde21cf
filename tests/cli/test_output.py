import subprocess
import sys
from pathlib import Path

import pytest
from searches import run_inline, smooth

FULL = Path("/dev/full")


@pytest.mark.skipif(not FULL.exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("words", ["--help", "runs --json", "show {run}", "report {run}"])
def test_a_full_output_device_gives_one_message(words):
    run = run_inline(smooth(), trials=1, folds=2).run.id
    command = [sys.executable, "-m", "symlab", *words.format(run=run).split()]
    with FULL.open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2 and "No space left on device" in message
