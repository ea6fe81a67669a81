"""A sharded tensor that the C library holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from spmx._context import Context
from spmx._dtypes import SHOWN, STORED, Array, name_of, to_shown
from spmx._library import CData, Error, FilePath, c_text, check, ffi, lib, make, sized, text

_INDEX = np.dtype(np.int64)


class _Memory:
    """What a NumPy array over a tensor's memory has as its base, and so keeps the tensor by."""

    def __init__(self, owner: object, pointer: CData, size: int, writable: bool) -> None:
        self.owner = owner
        address = int(ffi.cast("uintptr_t", pointer))
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, not writable),
        }


class Tensor:
    """A tensor that is spread over the ranks. It stays valid after later calls, and after its function ends.

    `np.asarray(tensor)`, `to_scipy()` and `float(tensor)` give the whole of it on every rank. They are
    collective unless every rank has all of it, which a `layout` of only `_` tells and is so for any scalar.
    """

    __module__ = "spmx"
    __slots__ = ("_context", "_handle", "_writable", "_wrapped")

    def __init__(
        self, context: Context, handle: CData, *, writable: bool = True, wrapped: object = None
    ) -> None:
        """Takes over a reference. Releasing one is not collective, so garbage collection may do it."""
        self._context = context
        self._handle = ffi.gc(handle, lib.spmx_tensor_release)
        self._writable = writable
        self._wrapped = wrapped

    @property
    def _type(self) -> CData:
        return lib.spmx_tensor_type(self._handle)

    @property
    def _block(self) -> CData:
        return lib.spmx_tensor_block(self._handle)

    @property
    def ndim(self) -> int:
        return int(self._type.rank)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the whole tensor."""
        return tuple(self._type.shape[0 : self.ndim])

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the arrays that it gives: float32 for bf16, and objects that are `bytes` for str."""
        return SHOWN[self._type.dtype]

    @property
    def sparse(self) -> bool:
        return bool(self._type.sparse)

    @property
    def layout(self) -> str:
        """Such as "x,_". Axes of one rank are left out."""
        size = lib.spmx_tensor_layout(self._handle, ffi.NULL, 0) + 1
        lib.spmx_tensor_layout(self._handle, buffer := ffi.new("char[]", size), size)
        return text(buffer)

    @property
    def offset(self) -> tuple[int, ...]:
        """Where this rank's block starts."""
        return tuple(self._block.offset[0 : self.ndim])

    @property
    def _extent(self) -> tuple[int, ...]:
        return tuple(self._block.extent[0 : self.ndim])

    @property
    def local(self) -> Any:
        """This rank's block: a NumPy array over its memory, or SciPy's `csr_array` of a sparse matrix.

        That of a variable is read-only.
        """
        if not self.sparse:
            return self._values().reshape(self._extent)
        if self.ndim != 2:
            raise Error(f"SciPy's CSR is for matrices; entries() gives the block of {self!r}")
        import scipy.sparse

        block, (rows, columns) = self._block, self._extent
        starts = np.zeros(rows + 1, _INDEX)
        stored_rows = self._array(block.row_coords, block.rows, _INDEX) - block.offset[0]
        starts[stored_rows + 1] = np.diff(self._array(block.row_start, block.rows + 1, _INDEX))
        indices = self._array(block.columns, block.count, _INDEX) - block.offset[1]
        return scipy.sparse.csr_array((self._values().copy(), indices, np.cumsum(starts)), (rows, columns))

    def entries(self) -> tuple[Array, Array]:
        """This rank's entries of a sparse tensor, sorted: global coordinates as [ndim, count], and values."""
        if not self.sparse:
            raise Error(f"{self!r} is dense, so it has no entries")
        block = self._block
        leading = self._array(block.row_coords, block.rows * (self.ndim - 1), _INDEX).reshape(
            -1, self.ndim - 1
        )
        lengths = np.diff(self._array(block.row_start, block.rows + 1, _INDEX))
        columns = self._array(block.columns, block.count, _INDEX)
        return np.vstack([np.repeat(leading, lengths, axis=0).T, columns]), self._values()

    def to_scipy(self) -> Any:
        """Collective. The whole of a matrix, on every rank, as SciPy's `csr_array`."""
        import scipy.sparse

        return scipy.sparse.csr_array(self._whole().local)

    def save(self, path: FilePath) -> None:
        """Collective. Writes one file in the format of its extension. `FILE:KEY` names a safetensors key."""
        with self._context:
            with self._context.checking("saving a tensor"):
                file, key = c_text(path), c_text("tensor")
            target = ffi.new("spmx_target *", [self._handle, file, key])
            check(lib.spmx_tensor_save(self._context.handle, target, 1))

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
        whole = self._whole()
        if whole.sparse:
            coordinates, values = whole.entries()
            array = np.full(self.shape, b"" if self.dtype == object else 0, self.dtype)
            array[tuple(coordinates)] = values
        else:
            array = whole.local
        shared = whole is self and not self.sparse and self.dtype == STORED[self._type.dtype]
        if copy is False and not (shared and (dtype is None or dtype == self.dtype)):
            raise ValueError(f"{self!r} cannot become an array without a copy")
        needs_copy = shared and (copy or (copy is None and not self._writable))
        return array.astype(self.dtype if dtype is None else dtype, copy=bool(needs_copy))

    def __dlpack__(self, **options: Any) -> Any:
        return np.asarray(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def item(self) -> Any:
        """The one element, as a number of Python's."""
        if any(size != 1 for size in self.shape):
            raise TypeError(f"{self!r} does not have exactly one element")
        return self.__array__().item()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __repr__(self) -> str:
        """Not collective, so it shows values only if this rank has them all."""
        shown = f"spmx.Tensor({type_text(self._type)}"
        if not self._is_whole:
            box = ", ".join(f"{at}:{at + size}" for at, size in zip(self.offset, self._extent, strict=True))
            shown += f" on [{self.layout.replace(',', ', ')}], here [{box}]"
        if self.sparse:
            shown += f", {self._block.count} entries"
        elif self._is_whole and self._block.count <= 16:
            shown += ", " + " ".join(np.array2string(self.local, separator=", ").split())
        return shown + ")"

    def _array(self, pointer: CData, count: int, dtype: np.dtype[Any]) -> Array:
        if not count:
            return np.empty(0, dtype)
        return np.asarray(_Memory(self, pointer, count * dtype.itemsize, self._writable)).view(dtype)

    def _values(self) -> Array:
        block = self._block
        return to_shown(self._array(block.values, block.count, STORED[block.dtype]), block.dtype)

    @property
    def _is_whole(self) -> bool:
        return self._context.size == 1 or set(self.layout.split(",")) <= {"_", ""}

    def _whole(self) -> "Tensor":
        return self if self._is_whole else self._copy(",".join("_" * self.ndim), None)

    def _cut_by_rows(self, first: int, rows: int) -> "Tensor":
        """Collective. The ranks name consecutive ranges of rows, in their order."""
        extent = (rows, *self.shape[1:])
        with self._context:
            self._context.begin("cutting a tensor by rows")
            [is_so] = self._context.on_all_ranks([self._extent == extent and self.offset[0] == first])
            return self if is_so else self._copy(None, extent)

    def _even_rows(self) -> tuple[int, int]:
        first, end = (self.shape[0] * (self._context.rank + r) // self._context.size for r in (0, 1))
        return first, end - first

    def _copy(self, layout: str | None, extent: Sequence[int] | None) -> "Tensor":
        c_layout, c_extent = c_text(layout), ffi.NULL if extent is None else ffi.new("int64_t[]", extent)
        options = sized("spmx_tensor_options", layout=c_layout, extent=c_extent)
        with self._context:
            self._context.begin("gathering a tensor")
            return Tensor(self._context, make("spmx_tensor", lib.spmx_tensor_copy, self._handle, options))


def type_text(c_type: CData, dimensions: Sequence[str | None] = ()) -> str:
    """As a program writes it, with the names of `dimensions` where they are given."""
    names = [*dimensions, *[None] * c_type.rank]
    sizes = (names[d] or ("?" if c_type.shape[d] < 0 else str(c_type.shape[d])) for d in range(c_type.rank))
    return f"{'sparse ' if c_type.sparse else ''}{name_of(c_type.dtype)}[{', '.join(sizes)}]"
