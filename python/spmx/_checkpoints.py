"""The checkpoints of one function or engine, by folder."""

import os
import weakref
from collections.abc import Callable

from spmx._context import Context
from spmx._library import CData, FilePath, c_text, check, ffi, lib, make


class Checkpoints:
    """A handle stays open, because it may replace only the checkpoint that it last loaded or saved."""

    _savers: "weakref.WeakValueDictionary[str, Checkpoints]" = weakref.WeakValueDictionary()

    def __init__(self, context: Context, track: Callable[[CData], None]) -> None:
        self._context, self._track = context, track
        self._handles: dict[str, CData] = {}

    @property
    def folders(self) -> list[str]:
        return list(self._handles)

    def resume(self, folder: FilePath) -> int:
        step = ffi.new("int64_t *")
        check(lib.spmx_checkpoint_resume(self._open(self._path(folder)), step))
        return int(step[0])

    def save(self, folder: FilePath, step: int) -> None:
        """One that has resumed from a folder takes it over from another of this process that saved there."""
        path = self._path(folder)
        earlier = self._savers.get(path, self)
        if earlier is not self and path in self._handles:
            earlier._close(path)
        is_new = path not in self._handles
        status = lib.spmx_checkpoint_save(self._open(path), step)
        try:
            check(status)
            self._savers[path] = self
        finally:
            if status and is_new:
                self._close(path)

    def close(self) -> None:
        for path in self.folders:
            self._close(path)

    def _path(self, folder: FilePath) -> str:
        with self._context.checking("opening a checkpoint"):
            c_text(folder)
        return os.path.abspath(folder)

    def _open(self, path: str) -> CData:
        if path not in self._handles:
            opened = make("spmx_checkpoint", lib.spmx_checkpoint_open, self._context.handle, c_text(path))
            handle = ffi.gc(opened, lib.spmx_checkpoint_close)  # Closing is not collective.
            self._track(handle)
            self._handles[path] = handle
        return self._handles[path]

    def _close(self, path: str) -> None:
        if path in self._handles:
            ffi.release(self._handles.pop(path))
