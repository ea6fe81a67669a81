"""Operands. Each is written to a file once, which spmx and every peer then read."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SPMX = ROOT / "build/spmx"
PUBLIC = ROOT.parent / "shared/data"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spmx/bench"


@dataclass(frozen=True)
class Operand:
    role: str  # const or input
    type: str  # as a program declares it
    source: str
    as_words: bool = False  # each number is spelt out as a string

    @property
    def declared(self) -> str:
        return "str" + self.type[self.type.index("[") :] if self.as_words else self.type

    @property
    def path(self) -> Path:
        key = hashlib.sha256(f"{self.declared} {self.source}".encode()).hexdigest()[:16]
        return CACHE / (key + suffix(self.type.startswith("sparse")))

    def make(self) -> None:
        if self.path.exists():
            return
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            program, made = Path(folder, "copy.spmx"), Path(folder, self.path.name)
            program.write_text(f"input x: {self.type}\noutput x\n")
            subprocess.run([SPMX, "run", program, f"x={self.source}", "-o", f"x={made}"], check=True)
            if self.as_words:
                np.save(made, np.char.add(b"item_", np.load(made).astype("S9")))
            made.rename(self.path)


def suffix(sparse: bool) -> str:
    return ".npz" if sparse else ".npy"
