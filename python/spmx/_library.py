"""The C library, as its own headers declare it."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import cffi

CData: TypeAlias = Any
FilePath: TypeAlias = str | os.PathLike[str]

LIBRARY = str(Path(__file__).with_name("lib") / "libspmx.so")


class Error(Exception):
    """A fault in a call, the program or the data. A collective call raises it on every rank."""

    __module__ = "spmx"


class Warning(UserWarning):
    """What spmx warns of, on rank 0."""

    __module__ = "spmx"


def _declarations(header: str) -> str:
    """The header without what cffi cannot parse."""
    code = (Path(__file__).with_name("include") / "spmx" / header).read_text().replace("\\\n", "")
    unwanted = (
        r"(?s:/\*.*?\*/|#ifdef __cplusplus.*?#endif)|^#(?!define \w+ \d+$).*|SPMX_API|__attribute__.*\)"
    )
    return re.sub(unwanted, "", code, flags=re.MULTILINE)


ffi = cffi.FFI()
ffi.cdef(
    "typedef void *MPI_Comm; typedef int MPI_Fint, sig_atomic_t;"
    + "".join(map(_declarations, ["types.h", "graph.h", "spmx.h", "embedding.h"]))
)
# Were its symbols global, a PyTorch that is imported later would call spmx's BLAS in place of its own.
lib: CData = ffi.dlopen(LIBRARY, ffi.RTLD_NOW | ffi.RTLD_LOCAL)


def text(pointer: CData) -> str:
    return str(ffi.string(pointer), errors="replace")


def c_text(value: FilePath | None) -> CData:
    """A C string, which lasts as long as the object that this returns."""
    if value is None:
        return ffi.NULL
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise Error(f"{value!r} has a NUL character")
    return ffi.new("char[]", encoded)


def check(status: int, place: str = "") -> None:
    if status:
        raise Error(f"{place}: " * bool(place) + text(lib.spmx_error_message()))


def make(kind: str, call: Callable[..., int], *arguments: object) -> CData:
    """Calls a function whose last parameter receives a pointer to `kind`, and returns that pointer."""
    made = ffi.new(kind + " **")
    check(call(*arguments, made))
    return made[0]


def sized(kind: str, **members: object) -> CData:
    """A struct that starts with `struct_size`. The caller keeps alive what its members point to."""
    return ffi.new(kind + " *", {"struct_size": ffi.sizeof(kind), **members})


def choice(enum: str, name: str, what: str) -> int:
    """The member of a C enum that is called `name`, in small letters and without the members' prefix."""
    members: dict[str, int] = ffi.typeof(enum).relements
    prefix = os.path.commonprefix(list(members)).rpartition("_")[0] + "_"
    numbers = {member.removeprefix(prefix).lower(): number for member, number in members.items()}
    if name not in numbers:
        raise Error(f"{what} is one of {', '.join(sorted(numbers, key=numbers.__getitem__))}, not {name!r}")
    return numbers[name]
