"""These tests run on every rank at once."""

import os
import sys
from pathlib import Path

import pytest
from mpi4py import MPI


@pytest.fixture
def folder(request):
    """One that all ranks share."""
    path = Path(os.environ["SPMX_TEST_FOLDER"]) / f"{request.node.name}-{MPI.COMM_WORLD.size}"
    path.mkdir(exist_ok=True)
    return path


def pytest_runtest_logreport(report):
    """The other ranks may be waiting for one that has failed."""
    if report.failed and MPI.COMM_WORLD.size > 1:
        print(
            f"rank {MPI.COMM_WORLD.rank}: {report.nodeid}\n{report.longreprtext}",
            file=sys.__stderr__,
            flush=True,
        )
        MPI.COMM_WORLD.Abort(1)
