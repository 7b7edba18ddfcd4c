"""`hta verify` works everything out again, and allows only for rounding."""

import os
import subprocess
import sys

# The stored run stands in for a sampler's. It depends on something that no input file records.
STUDY = """
import os
import numpy as np
import hta
from hta.statistical.reuse import reused
from hta.statistical.runs import Run

run = reused("key", lambda: Run(np.full((1, 1, 1), float(os.environ["SAMPLED_COST"])), {}, 0, "mock", 1.0))
study = hta.Study(psa=hta.PSA({"Old": 0, "New": run.points.item()}, {"Old": 1, "New": 2}), wtp=20_000)
"""


def test_a_penny_is_a_difference_even_if_a_stored_fit_hides_it(tmp_path):
    def command(cost, *arguments):
        environment = os.environ | {"HTA_CACHE_DIR": str(tmp_path / "cache"), "SAMPLED_COST": cost}
        return subprocess.run(
            [sys.executable, "-m", "hta", *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )

    (tmp_path / "study.py").write_text(STUDY)
    first = command("10000.0", "run", "study.py")
    assert first.returncode == 0, first.stderr
    assert any((tmp_path / "cache/fits").iterdir())
    assert command("10000.00000001", "verify", "out").returncode == 0
    differing = command("10000.01", "verify", "out")
    assert differing.returncode == 1
    assert "New > cost is 10000.0, but a fresh run gives 10000.01" in differing.stdout
