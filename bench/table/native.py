"""Builds a C++ file of this folder for this very processor, and loads it."""

import ctypes
import hashlib
import os
import subprocess
from pathlib import Path

from .data import Array
from .operands import CACHE

FLAGS = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC", "-isystem/usr/include/eigen3"]


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    return ", ".join([facts.get("model name", os.uname().machine), *numbers])


def library(name: str) -> ctypes.CDLL:
    source = Path(__file__).parent / name
    key = hashlib.sha256(f"{source.read_text()} {FLAGS} {processor()}".encode()).hexdigest()[:16]
    built = CACHE / f"{source.stem}-{key}.so"
    if not built.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = built.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", *FLAGS, source, "-o", unfinished], check=True)
        unfinished.rename(built)
    return ctypes.CDLL(str(built))


def address(array: Array) -> ctypes.c_void_p:
    """Keeps the array alive."""
    pointer: ctypes.c_void_p = array.ctypes.data_as(ctypes.c_void_p)
    return pointer
