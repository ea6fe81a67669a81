"""The examples learn. SPMX_TEST_JOBS lists the numbers of ranks, and SPMX_TEST_PRELUDE is run before each."""

import importlib.util
import os
from pathlib import Path

import pytest
from processes import free_port, output_of

EXAMPLES = Path(__file__).parents[3] / "examples/python"


@pytest.mark.parametrize("ranks", [int(n) for n in os.environ.get("SPMX_TEST_JOBS", "3").split()])
@pytest.mark.parametrize(
    "name, needs, least, most",
    [
        ("gcn", "torch", 0.95, 1),
        ("dlrm", "torch", 0.85, 1),
        ("early_stopping", "numpy", 0.8, 0.9),
        ("parquet_ratings", "pyarrow", 0, 0.05),
    ],
)
def test_example(tmp_path, ranks, name, needs, least, most):
    if not importlib.util.find_spec(needs):
        pytest.skip(f"needs {needs}")
    start = f"import runpy; runpy.run_path({str(EXAMPLES / name)!r} + '.py', run_name='__main__')"
    script = os.environ.get("SPMX_TEST_PRELUDE", "") + "\n" + start
    printed = output_of(
        ranks, "-c", script, folder=tmp_path, MASTER_ADDR="localhost", MASTER_PORT=free_port()
    )
    [line] = [line for line in printed.splitlines() if not line.startswith("[Gloo]") and ": " in line]
    assert least <= float(line.rpartition(": ")[2]) <= most, printed
