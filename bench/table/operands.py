"""Operands. Each is written to a file once, which spmx and every peer then read."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SPMX_BUILD", "build")
SPMX = BUILD / "spmx"
PUBLIC = ROOT.parent / "shared/data"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spmx/bench"


def spell_out(path: Path) -> None:
    """Each number becomes a string."""
    np.save(path, np.char.add(b"item_", np.load(path).astype("S9")))


def weigh(path: Path) -> None:
    """Random weights. Each row's add up to 1, so that repeated products stay finite."""
    a = scipy.sparse.csr_array(scipy.sparse.load_npz(path))
    a.data[:] = np.random.default_rng(0).uniform(0.1, 1, a.nnz)
    a.data /= np.repeat(a.sum(axis=1), np.diff(a.indptr))
    scipy.sparse.save_npz(path, a, compressed=False)


def transpose(path: Path) -> None:
    scipy.sparse.save_npz(path, scipy.sparse.load_npz(path).T.tocsr(), compressed=False)


@dataclass(frozen=True)
class Operand:
    role: str  # const, input or var
    type: str  # as a program declares it
    source: str
    changes: tuple[Callable[[Path], None], ...] = ()  # to the file that the source gives

    @property
    def declared(self) -> str:
        return "str" + self.type[self.type.index("[") :] if spell_out in self.changes else self.type

    @property
    def path(self) -> Path:
        recipe = [self.declared, self.source, *(change.__name__ for change in self.changes)]
        key = hashlib.sha256(" ".join(recipe).encode()).hexdigest()[:16]
        return CACHE / (key + suffix(self.type.startswith("sparse")))

    def make(self) -> None:
        if self.path.exists():
            return
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            program, made = Path(folder, "copy.spmx"), Path(folder, self.path.name)
            program.write_text(f"input x: {self.type}\noutput x\n")
            subprocess.run([SPMX, "run", program, f"x={self.source}", "-o", f"x={made}"], check=True)
            for change in self.changes:
                change(made)
            made.rename(self.path)


def suffix(sparse: bool) -> str:
    return ".npz" if sparse else ".npy"
