"""spmx's dtypes as NumPy's, and conversions that change no integer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spmx._library import Error, ffi, lib, text

Array: TypeAlias = NDArray[Any]

BF16: int = lib.SPMX_BF16
STR: int = lib.SPMX_STR

# How an element lies in memory. NumPy has no bf16, so that is its bits.
STORED: dict[int, np.dtype[Any]] = {
    lib.SPMX_F32: np.dtype(np.float32),
    lib.SPMX_F64: np.dtype(np.float64),
    lib.SPMX_I32: np.dtype(np.int32),
    lib.SPMX_I64: np.dtype(np.int64),
    lib.SPMX_F16: np.dtype(np.float16),
    lib.SPMX_I8: np.dtype(np.int8),
    lib.SPMX_U8: np.dtype(np.uint8),
    BF16: np.dtype(np.uint16),
    STR: np.dtype([("bytes", np.uintp), ("size", np.int64)]),
}
# What a caller reads.
SHOWN = STORED | {BF16: np.dtype(np.float32), STR: np.dtype(object)}


def name_of(dtype: int) -> str:
    return text(lib.spmx_dtype_name(dtype))


def to_stored(array: Array, dtype: int) -> Array:
    """A contiguous array as the C library takes it, which is `array` itself if that will do."""
    if dtype == STR:
        return _describe_strings(array)
    if array.dtype.kind not in "biuf":
        raise Error(f"an array of {array.dtype} cannot become {name_of(dtype)}")
    if dtype != BF16 and array.dtype == STORED[dtype]:
        return array if array.flags.c_contiguous and array.flags.aligned else array.copy(order="C")
    with np.errstate(all="ignore"):
        stored = array.astype(SHOWN[dtype], order="C")
        if dtype == BF16:
            stored = _round_to_bf16(stored, array)
        if array.dtype.kind in "iu" or SHOWN[dtype].kind in "iu":
            _refuse_changes(array, to_shown(stored, dtype), dtype)
    return stored


def to_shown(stored: Array, dtype: int) -> Array:
    """The same array for a dtype that NumPy has, and else a copy: float32 for bf16, and `bytes` for str."""
    if dtype == BF16:
        widened = stored.astype(np.uint32)
        widened <<= 16
        return widened.view(np.float32)
    if dtype != STR:
        return stored
    strings = np.empty(stored.size, object)
    strings[:] = [
        ffi.unpack(ffi.cast("char *", at), size) if size else b"" for at, size in stored.ravel().tolist()
    ]
    return strings.reshape(stored.shape)


def _round_to_bf16(floats: Array, exact: Array) -> Array:
    """To nearest, and ties to even. `floats` is `exact` as float32, whose rounding may have made a tie."""
    bits = floats.reshape(-1).view(np.uint32)
    up = np.where(floats == exact, bits.reshape(floats.shape) >> 16 & 1, abs(exact) > abs(floats)).reshape(-1)
    rounded = np.where(np.isnan(floats.reshape(-1)), 0x7FC0, (bits + 0x7FFF + up) >> 16)
    return rounded.astype(np.uint16).reshape(floats.shape)


def _fits(array: Array, integers: np.dtype[Any]) -> Any:
    """Where the elements lie within an integer type. A cast of any other is not defined."""
    limits = np.iinfo(integers)
    if array.dtype.kind == "f":
        wide = array.astype(np.float64)
        return (wide >= float(limits.min)) & (wide < float(limits.max + 1))
    own = np.iinfo(array.dtype)
    least, most = (array.dtype.type(limit) for limit in (max(limits.min, own.min), min(limits.max, own.max)))
    return (array >= least) & (array <= most)


def _refuse_changes(array: Array, converted: Array, dtype: int) -> None:
    if converted.dtype.kind in "iu" and np.can_cast(array.dtype, converted.dtype):
        return
    kept = _fits(converted, array.dtype) if converted.dtype.kind == "f" else _fits(array, converted.dtype)
    kept &= converted.astype(array.dtype) == array
    if not kept.all():
        raise Error(f"{name_of(dtype)} cannot hold {array.ravel()[np.argmin(kept)]} exactly")


def _describe_strings(array: Array) -> Array:
    """One buffer has the spmx_string of each element, and then the bytes, so the array keeps those alive."""
    items = array.ravel().tolist()
    for item in items:
        if not isinstance(item, str | bytes):
            raise Error(f"{item!r} is no string")
    encoded = [item.encode() if isinstance(item, str) else item for item in items]
    start = len(items) * STORED[STR].itemsize
    memory = np.frombuffer(bytearray(start) + b"".join(encoded), np.uint8)
    strings = memory[:start].view(STORED[STR])
    strings["size"] = list(map(len, encoded))
    strings["bytes"] = memory.ctypes.data + start + np.cumsum(strings["size"]) - strings["size"]
    return strings.reshape(array.shape)
