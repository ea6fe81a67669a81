"""From the caller's values to tensors, in two steps: each rank prepares its own, and then all place them."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from spmx._context import Context
from spmx._dtypes import SHOWN, STORED, STR, Array, to_stored
from spmx._library import CData, Error, c_text, check, ffi, lib
from spmx._tensor import Tensor, type_text

# A source's text or path, a number, an array of NumPy's, SciPy's or with `__dlpack__`, a Tensor or a Shard.
Value: TypeAlias = Any

_OPTIONS, _TYPE, _HANDLE = map(ffi.typeof, ["spmx_tensor_options *", "spmx_type *", "spmx_tensor **"])
_OPTIONS_SIZE = ffi.sizeof("spmx_tensor_options")


@dataclass(frozen=True)
class Shard:
    """This rank's own rows of a tensor. See `shard`."""

    __module__ = "spmx"
    rows: Value


def shard(rows: Value) -> Shard:
    """Marks a dense or sparse array as this rank's own rows, which follow those of the rank before.

    Ranks may have different numbers of rows, or none. If one rank gives a shard for a name, all must.
    """
    return Shard(rows)


class Declaration:
    """What a name takes. A size of -1 is not written as a number."""

    def __init__(
        self, name: str, c_type: CData, dimensions: Iterable[str | None] = (), layout: str | None = None
    ):
        self.name = name
        self.dtype: int = c_type.dtype
        self.sparse = bool(c_type.sparse)
        self.shape: tuple[int, ...] = tuple(c_type.shape[0 : c_type.rank])
        self.dimensions = tuple(dimensions)  # the names of those that the caller or a source gives
        self.layout, self.c_layout = layout, c_text(layout)
        self.text = type_text(c_type, self.dimensions)

    def c_type(self, shape: tuple[int, ...]) -> CData:
        return ffi.new(_TYPE, (self.dtype, self.sparse, len(shape), shape))


@dataclass(slots=True)
class Arrays:
    """A value as the C library takes it. It is dense unless it has `coordinates`."""

    shape: tuple[int, ...]  # with this rank's rows until `settle`, if those are its own
    values: Array
    coordinates: list[Array | None] | None = None
    row_starts: Array | None = None
    own_rows: int | None = None
    first_row: int = 0
    borrowed: bool = False  # `values` is the caller's memory


@dataclass(frozen=True)
class Source:
    text: str

    @property
    def has_sizes(self) -> bool:
        """Generators and numbers take theirs from the declaration."""
        return not re.match(r"(fill|random|rmat|stencil|zipf)(:|$)|[-+.\d]+([eE][-+]?\d+)?$", self.text)

    @property
    def steps(self) -> bool:
        return "{step}" in self.text


@dataclass(frozen=True)
class LocalEntries:
    """The block of a sparse tensor that is cut by rows, or is whole, as a value of any rank."""

    shape: tuple[int, ...]
    coordinates: Array
    values: Array

    @staticmethod
    def of(tensor: Tensor) -> "LocalEntries":
        coordinates, values = tensor.entries()
        coordinates[0] -= tensor.offset[0]
        return LocalEntries(tensor._extent, coordinates, values)


Prepared: TypeAlias = Arrays | Source | Tensor


def prepare(value: Value, declared: Declaration, context: Context) -> Prepared:
    """Not collective. Converts a value to the declared dtype, and refuses what cannot be that tensor."""
    try:
        prepared = _convert(value, declared, context)
        if not isinstance(prepared, Source) and len(prepared.shape) != len(declared.shape):
            raise Error(f"it is declared {declared.text}, but its value has the shape {prepared.shape}")
    except Exception as cause:
        raise Error(f"{declared.name}: {cause}") from cause
    return prepared


def _convert(value: Value, declared: Declaration, context: Context) -> Prepared:
    if type(value) is np.ndarray:
        return _from_dense(value, declared, True)
    if isinstance(value, Tensor):
        if value._context.group is not context.group:
            raise Error("the tensor is on the ranks of another communicator; pass it as an array")
        return value
    if isinstance(value, str | os.PathLike):
        c_text(value)
        return Source(os.fspath(value))
    if isinstance(value, Shard):
        rows = _from_array(value.rows, declared)
        if not rows.shape:
            raise Error("a shard is an array of rows")
        rows.own_rows = rows.shape[0]
        return rows
    if isinstance(value, int | float | np.number | np.bool_) and declared.shape:
        to_stored(np.asarray(value), declared.dtype)
        return Source(f"fill:{float(value) if SHOWN[declared.dtype].kind == 'f' else int(value)!r}")
    return _from_array(value, declared)


def _from_array(value: Value, declared: Declaration) -> Arrays:
    torch, scipy_sparse = sys.modules.get("torch"), sys.modules.get("scipy.sparse")
    if isinstance(value, LocalEntries):
        return _from_entries(value.shape, value.coordinates, value.values, declared)
    if scipy_sparse and scipy_sparse.issparse(value):
        if value.format == "csr" and declared.sparse and len(value.shape) == 2:
            count = value.indptr[-1]
            return _from_entries(
                value.shape, [None, value.indices[:count]], value.data[:count], declared, value.indptr
            )
        coo = value.tocoo()
        return _from_entries(
            coo.shape, getattr(coo, "coords", None) or (coo.row, coo.col), coo.data, declared
        )
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().float() if value.dtype == torch.bfloat16 else value.detach()
        if value.layout == torch.strided:
            return _from_dense(value.numpy(), declared, True)
        coo = (value if value.is_sparse else value.to_sparse_coo()).coalesce()
        return _from_entries(coo.shape, coo.indices().numpy(), coo.values().numpy(), declared)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | Tensor):
        return _from_dense(np.from_dlpack(value), declared, True)
    if isinstance(value, np.ma.MaskedArray) and np.any(value.mask):
        raise Error("it has masked elements; filled() gives them values")
    array = np.asarray(value, dtype=object if declared.dtype == STR else None)
    return _from_dense(array, declared, not isinstance(value, int | float | list | tuple))


def _from_dense(array: Array, declared: Declaration, is_callers: bool) -> Arrays:
    values = to_stored(array, declared.dtype)
    if not declared.sparse or not array.ndim:
        return Arrays(array.shape, values, borrowed=is_callers and values is array)
    # As with a file, a sparse tensor of floats stores the non-zeros, and one of ids or strings every element.
    stored = np.nonzero(array if SHOWN[declared.dtype].kind == "f" else np.ones(array.shape, bool))
    return _from_entries(array.shape, stored, array[stored], declared)


def _from_entries(
    shape: Iterable[int],
    coordinates: Iterable[Any],
    values: Array,
    declared: Declaration,
    row_starts: Any = None,
) -> Arrays:
    """`coordinates` has an array for each dimension, or None for the first if there are `row_starts`."""
    indices = [row_starts, *coordinates]
    narrow = all(array is None or array.dtype == np.int32 for array in indices)
    dtype = lib.SPMX_I32 if narrow else lib.SPMX_I64
    starts, *stored = (None if array is None else to_stored(array, dtype) for array in indices)
    shape = tuple(map(int, shape))
    if values.ndim != 1 or any(array is not None and array.shape != values.shape for array in stored):
        raise Error("its arrays of coordinates and of values differ in shape")
    if starts is not None and starts.shape != (shape[0] + 1,):
        raise Error(f"it has {shape[0]} rows, but {starts.size} row pointers")
    return Arrays(shape, to_stored(values, declared.dtype), stored, starts)


def form_of(value: Prepared) -> object:
    """What decides the collective calls that place a value, and so must be the same on all ranks."""
    if isinstance(value, Arrays):
        own = value.own_rows is not None
        return own, value.shape[own:], value.coordinates is None, value.row_starts is None
    return value.text if isinstance(value, Source) else (value.shape, value.layout)


def settle(value: Prepared, declared: Declaration, context: Context) -> Prepared:
    """Collective. Gives a shard the shape of the whole, and converts a tensor of another type or mesh."""
    if isinstance(value, Tensor):
        if value._context is context and (value._type.dtype, value.sparse) == (
            declared.dtype,
            declared.sparse,
        ):
            return value
        value = _reconvert(value, declared, context)
    if isinstance(value, Arrays) and value.own_rows is not None and context.size > 1:
        own = [value.own_rows * (rank == context.rank) for rank in range(context.size)]
        rows = context.reduce(own, lib.SPMX_REDUCE_SUM)
        value.shape, value.first_row = (sum(rows), *value.shape[1:]), sum(rows[: context.rank])
    return value


def _reconvert(tensor: Tensor, declared: Declaration, context: Context) -> Prepared:
    rows = tensor._cut_by_rows(*tensor._even_rows()) if tensor.ndim else tensor
    with context.checking("converting a tensor"):
        local = LocalEntries.of(rows) if rows.sparse else rows.local
        converted = prepare(shard(local) if rows.ndim else local, declared, context)
    return converted


def place(
    value: Arrays | Tensor,
    declared: Declaration,
    context: Context,
    like: CData = None,
    *,
    in_place: bool = True,
) -> Tensor:
    """Collective. A whole dense array is cut as the port `like` is, so that the first plan serves."""
    if isinstance(value, Tensor):
        return value
    options, made = ffi.new(_OPTIONS, (_OPTIONS_SIZE,)), ffi.new(_HANDLE)
    if value.own_rows is not None:
        extent = ffi.new("int64_t[]", (value.own_rows, *value.shape[1:]))
        options.extent = extent
    else:
        options.whole = True
        if like is None or declared.sparse or context.size == 1:
            options.layout = declared.c_layout
        else:
            options.layout = like.layout
            if value.shape == tuple(like.type.shape[0 : like.type.rank]):
                options.extent = like.extent
    c_type, values = declared.c_type(value.shape), ffi.from_buffer(value.values)
    if value.coordinates is None:
        options.wrap = in_place
        status = lib.spmx_tensor_from_dense(context.handle, c_type, value.values.size, values, options, made)
    else:
        status = _place_entries(value, context, c_type, options, made)
    check(status, declared.name)
    return Tensor(context, made[0], wrapped=value.values if options.wrap else None)


def _place_entries(value: Arrays, context: Context, c_type: CData, options: CData, made: CData) -> int:
    coordinates = list(value.coordinates or ())
    if value.first_row and coordinates[0] is not None:
        rows, *others = (np.asarray(array, np.int64) for array in coordinates)
        coordinates = [rows + value.first_row, *others]
    starts, *pointers = (
        ffi.NULL if a is None else ffi.from_buffer(a) for a in [value.row_starts, *coordinates]
    )
    narrow = np.asarray(coordinates[-1]).dtype == STORED[lib.SPMX_I32]
    arrays = ffi.new("spmx_entry_arrays *", (ffi.sizeof("spmx_entry_arrays"),))
    arrays.index_dtype = lib.SPMX_I32 if narrow else lib.SPMX_I64
    arrays.count, arrays.values, arrays.coords = value.values.size, ffi.from_buffer(value.values), pointers
    arrays.row_start, arrays.rows = starts, value.shape[0] if value.own_rows is None else value.own_rows
    return int(lib.spmx_tensor_from_entries(context.handle, c_type, arrays, options, made))


def load(
    source: Source, declared: Declaration, context: Context, shape: tuple[int, ...], missing: CData
) -> Tensor:
    """Collective. A size of -1 in `shape` is the source's own."""
    options, made = ffi.new(_OPTIONS, (_OPTIONS_SIZE, declared.c_layout)), ffi.new(_HANDLE)
    options.missing = missing
    status = lib.spmx_tensor_load(context.handle, c_text(source.text), declared.c_type(shape), options, made)
    check(status, declared.name)
    return Tensor(context, made[0])
