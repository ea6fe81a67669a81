"""Contexts, and what keeps the ranks in step: collective errors, and freeing what all have dropped."""

import functools
import itertools
import operator
import os
import sys
import threading
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, TypeAlias

from spmx._library import (
    LIBRARY,
    CData,
    Error,
    FilePath,
    Warning,
    c_text,
    check,
    choice,
    ffi,
    lib,
    make,
    sized,
    text,
)

# One of mpi4py's, or None for all ranks of the job.
Communicator: TypeAlias = Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class Group:
    """The ranks of a communicator, and their objects that only a collective call can destroy.

    Garbage collection happens at different times on different ranks. So it only notes that an object is
    dropped, and a later collective call destroys those that every rank has noted.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.contexts: dict[tuple[object, ...], Context] = {}
        self.serials = itertools.count()
        self.destructors: dict[int, Callable[[], None]] = {}
        self.dropped: set[int] = set()

    def adopt(self, owner: object, destructor: Callable[[], None]) -> tuple[int, Callable[[], object]]:
        """All ranks adopt the same objects in one order. Returns its number, and a call that drops it."""
        serial = next(self.serials)
        self.destructors[serial] = destructor
        return serial, weakref.finalize(owner, self.dropped.add, serial)


class Context:
    """A C context, which lasts as long as the process. `with context:` goes around each collective call."""

    def __init__(self, group: Group, comm: Communicator, mesh: str, **options: object) -> None:
        self.group = group
        first = next(iter(group.contexts.values()), None)
        self._warnings: list[str] = []
        self._warn = ffi.callback("void(void *, const char *)", lambda _, m: self._warnings.append(text(m)))
        mesh_text, handle = c_text(mesh), ffi.NULL if comm is None else ffi.new("MPI_Fint *", comm.py2f())
        c_options = sized(
            "spmx_context_options", mesh=mesh_text, warn=self._warn, announce_end=not first, **options
        )
        self.handle = make("spmx_context", lib.spmx_context_create_fortran, handle, c_options)
        # A group's calls all begin on its first context, where they learn of a rank that has ended or is in
        # another context. Only a timeout needs the context's own.
        self._meeting: CData = first.handle if first and not options["timeout"] else self.handle
        self.rank: int = lib.spmx_context_rank(self.handle)
        self.size: int = lib.spmx_context_size(self.handle)

    def __enter__(self) -> None:
        self.group.lock.acquire()

    def __exit__(self, *_: object) -> None:
        messages, self._warnings = self._warnings, []
        self.group.lock.release()
        for message in messages:
            warnings.warn(message, Warning, stacklevel=_frames_to_caller())

    def reduce(self, values: Iterable[int], how: int) -> list[int]:
        values = list(values)
        if self.size == 1:
            return values
        array = ffi.new("int64_t[]", values)
        check(lib.spmx_context_reduce(self._meeting, array, len(values), how))
        return list(array)

    def on_all_ranks(self, flags: Iterable[bool]) -> list[int]:
        return self.reduce(flags, lib.SPMX_REDUCE_MIN)

    def failure(self, cause: Exception) -> Error:
        """Takes the place of `begin` on a rank whose arguments are wrong, so that all ranks raise."""
        message = str(cause) if isinstance(cause, Error) else f"{type(cause).__name__}: {cause}"
        if self.size == 1:
            return Error(message)
        encoded = ffi.new("char[]", f"{message} (on rank {self.rank})".encode(errors="replace"))
        lib.spmx_context_agree(self._meeting, lib.spmx_fail(lib.SPMX_INVALID, b"%s", encoded))
        return Error(text(lib.spmx_error_message()))

    def begin(self, call: str, *details: object) -> None:
        """Starts a collective call, which must be the same on all ranks, as must its details."""
        has_dropped = bool(self.group.dropped)
        if self.size > 1:
            digest = zlib.crc32(ascii((call, details)).encode())
            least, negated_most, all_have = self.reduce([digest, -digest, has_dropped], lib.SPMX_REDUCE_MIN)
            if least != -negated_most:
                raise Error(
                    f"the ranks make different calls, or give different kinds of arguments: rank {self.rank}"
                    f" is {call}. Every rank must make each collective call, in the same order"
                )
            has_dropped = bool(all_have)
        if has_dropped:
            self._destroy_dropped()

    @contextmanager
    def checking(self, call: str, *details: object) -> Iterator[None]:
        """Goes around the work that a rank does alone before a collective call, and then begins that call."""
        try:
            yield
        except Exception as cause:
            raise self.failure(cause) from (None if isinstance(cause, Error) else cause)
        self.begin(call, *details)

    def _destroy_dropped(self) -> None:
        group = self.group
        serials = list(group.destructors)
        for serial in itertools.compress(serials, self.on_all_ranks(s in group.dropped for s in serials)):
            group.dropped.remove(serial)
            group.destructors.pop(serial)()

    def report(self, write: Callable[[CData], int]) -> str:
        """What `write` has rank 0 write to a file, on every rank."""
        report, file = ffi.new("spmx_report **"), ffi.new("FILE **")
        try:
            check(lib.spmx_context_agree(self.handle, lib.spmx_report_open(self.handle, report, file)))
            check(write(file[0]))
            return text(make("char", lib.spmx_report_read, report[0]))
        finally:
            lib.spmx_report_close(report[0])


def _frames_to_caller() -> int:
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    return level


_groups: dict[tuple[int, ...] | None, Group] = {}


def _members(comm: Communicator) -> tuple[int, ...] | None:
    """The communicator's ranks in the whole job, or None if they are all of them in order.

    Communicators with the same members share contexts, so that making and freeing them leaves nothing behind.
    """
    if comm is None:
        return None
    mpi = sys.modules.get("mpi4py.MPI")
    if not mpi or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise Error(f"comm must be an intracommunicator of mpi4py, not {comm!r}")
    own, world = comm.Get_group(), mpi.COMM_WORLD.Get_group()
    members = tuple(mpi.Group.Translate_ranks(own, list(range(comm.Get_size())), world))
    own.Free()
    world.Free()
    return None if members == tuple(range(mpi.COMM_WORLD.Get_size())) else members


def settings(
    mesh: str | None = None,
    threads: int = 0,
    schedule: str = "auto",
    affinity: str = "off",
    timeout: float = 0,
) -> dict[str, Any]:
    """The options of a context, checked as far as one rank can."""
    c_text(mesh)
    return {
        "mesh": "".join((mesh or "x=*").split()),
        "threads": ffi.new("int *", operator.index(threads))[0],
        "scheduling": choice("spmx_scheduling", schedule, "schedule"),
        "affinity": choice("spmx_affinity", affinity, "affinity"),
        "timeout": float(timeout),
    }


def context_of(comm: Communicator, options: dict[str, Any] | None = None) -> Context:
    """Collective the first time that these ranks ask for these options."""
    group, options = _groups.setdefault(_members(comm), Group()), options or settings()
    key = tuple(options.values())
    with group.lock:
        if key not in group.contexts:
            group.contexts[key] = Context(group, comm, **options)
        return group.contexts[key]


def rank() -> int:
    """This process's rank, from 0. Collective if it is the first call of spmx, which starts MPI."""
    return context_of(None).rank


def size() -> int:
    """The number of ranks in the job. Collective if it is the first call of spmx, which starts MPI."""
    return context_of(None).size


@functools.cache
def _share_symbols() -> object:
    """For plugins that are not linked with the library."""
    return ffi.dlopen(LIBRARY, ffi.RTLD_NOW | ffi.RTLD_GLOBAL)


def load_plugin(path: FilePath, *, comm: Communicator = None) -> None:
    """Collective. Adds the ops and expanders of a shared object to this process, for good."""
    context = context_of(comm)
    with context:
        with context.checking("loading a plugin"):
            c_path = c_text(path)
            _share_symbols()
        check(lib.spmx_plugin_load(context.handle, c_path))


_earlier_hook = sys.excepthook


def _end_job(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Where mpi4py has started MPI, a rank that fails would wait for the others in MPI_Finalize for ever."""
    _earlier_hook(kind, error, trace)
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.Get_size() > 1:
        from mpi4py.run import set_abort_status

        set_abort_status(1)


sys.excepthook = _end_job
