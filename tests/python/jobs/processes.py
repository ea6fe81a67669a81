import os
import socket
import subprocess
import sys


def command(ranks, *arguments):
    """With 0 ranks, there is no mpirun."""
    return [*(["mpirun", "-n", str(ranks)] if ranks else []), sys.executable, *map(str, arguments)]


def run(ranks, *arguments, folder=None, **variables):
    return subprocess.run(
        command(ranks, *arguments),
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )


def output_of(ranks, *arguments, **options):
    job = run(ranks, *arguments, **options)
    assert job.returncode == 0, job.stderr
    return job.stdout


def free_port():
    with socket.socket() as listener:
        listener.bind(("localhost", 0))
        return str(listener.getsockname()[1])
