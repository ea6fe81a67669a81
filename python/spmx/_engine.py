"""The embedding engine, on NumPy's arrays."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spmx._checkpoints import Checkpoints
from spmx._context import Context
from spmx._dtypes import STORED, STR, Array, to_shown, to_stored
from spmx._library import CData, Error, c_text, check, choice, ffi, lib, make, sized

_SLOTS = {
    "sgd": [],
    "adagrad": ["accumulator"],
    "rowwise_adagrad": ["accumulator"],
    "lazy_adam": ["first_moment", "second_moment", "step"],
}


@dataclass(frozen=True)
class Table:
    """One embedding table. What is None is as the module's keyword says, or else the engine's default."""

    __module__ = "spmx.torch"
    rows: int
    width: int
    _: dataclasses.KW_ONLY
    combiner: str | None = None  # "sum", "mean" or "sqrtn"
    optimizer: str | None = None  # "sgd", "adagrad", "rowwise_adagrad" or "lazy_adam"
    rate: float | None = None
    epsilon: float | None = None
    initial_accumulator: float | None = None
    beta1: float | None = None
    beta2: float | None = None
    initializer: str | None = None  # a source, such as "fill:0" or "users.npy"
    dtype: str | None = None  # "f32", "f64", "f16" or "bf16"
    hash: str | None = None  # of ids that are strings: "xxh3" or "farmhash"
    sharding: str | None = None  # "auto", "rows", "columns", "whole" or "replicated"
    rank: int | None = None  # that holds a "whole" table
    expected_ids: int | None = None  # in one rank's batch, for the choice of the sharding


@dataclass(frozen=True)
class Part:
    """The weights of a table, or one of its optimizer's slots."""

    table: int
    kind: int
    dtype: int
    shape: tuple[int, ...]


@dataclass
class Batch:
    """This rank's samples. Each list has an array for each feature."""

    samples: int
    ids: list[Array]
    offsets: list[Array]  # [samples + 1]
    weights: list[Array]  # empty for weights of 1


def _c_table(name: CData, table: Table, initializer: CData) -> dict[str, object]:
    if table.beta1 == 0 or table.beta2 == 0 or table.epsilon == 0:
        raise Error("beta1, beta2 and epsilon must be above 0")
    numbers = ("epsilon", "initial_accumulator", "beta1", "beta2", "rank", "expected_ids")
    return {key: getattr(table, key) or 0 for key in numbers} | {
        "struct_size": ffi.sizeof("spmx_embedding_table"),
        "name": name,
        "rows": table.rows,
        "width": table.width,
        "initializer": initializer,
        "dtype": choice("spmx_dtype", table.dtype or "f32", "dtype"),
        "hash": choice("spmx_hash", table.hash or "xxh3", "hash"),
        "learning_rate": table.rate,
        "optimizer": choice("spmx_optimizer", table.optimizer or "sgd", "optimizer"),
        "sharding": choice("spmx_sharding", table.sharding or "auto", "sharding"),
    }


def _c_list(arrays: Sequence[Array]) -> CData:
    dtypes = {STORED[d]: d for d in (lib.SPMX_I32, lib.SPMX_I64, lib.SPMX_F32, lib.SPMX_F64, STR)}
    return ffi.new("spmx_embedding_array[]", [(dtypes[a.dtype], a.size, ffi.from_buffer(a)) for a in arrays])


def _pointers(arrays: Sequence[Array]) -> CData:
    return ffi.new("void *[]", [ffi.from_buffer(array) for array in arrays])


def _track(engine: CData, checkpoint: CData) -> None:
    check(lib.spmx_embedding_track(engine, checkpoint))


class Engine:
    """All its methods are collective, for a caller that has begun a call on the context.

    The engine takes gradients in the order of its batches, but autograd asks in any order, or never. So only
    the latest training batch waits in the engine, and an earlier one is looked up again if its gradients
    come.
    """

    def __init__(
        self, context: Context, tables: dict[str, Table], features: Sequence[str], budget: int
    ) -> None:
        self.context, self.closed = context, False
        with context.checking("making embedding tables"):
            texts = [(c_text(name), c_text(table.initializer)) for name, table in tables.items()]
            described = (_c_table(n, t, i) for (n, i), t in zip(texts, tables.values(), strict=True))
            c_tables = ffi.new("spmx_embedding_table[]", list(described))
            numbers = ffi.new("int[]", [list(tables).index(name) for name in features])
            combiners = [
                choice("spmx_combiner", tables[name].combiner or "mean", "combiner") for name in features
            ]
            state = make(
                "spmx_embedding_batch_state", lib.spmx_embedding_batch_state_create, combiners, len(features)
            )
            self._state = ffi.gc(state, lib.spmx_embedding_batch_state_destroy)
            counts = {"table_count": len(tables), "feature_count": len(features)}
            options = sized(
                "spmx_embedding_options",
                tables=c_tables,
                feature_tables=numbers,
                memory_budget=budget,
                **counts,
            )
        self._handle = make("spmx_embedding", lib.spmx_embedding_create, context.handle, options)
        self.serial, self._drop = context.group.adopt(
            self, functools.partial(lib.spmx_embedding_destroy, self._handle)
        )
        check(lib.spmx_embedding_initialize(self._handle))
        self.checkpoints = Checkpoints(context, functools.partial(_track, self._handle))
        self.parts = {
            k: v for t, n in enumerate(tables) for k, v in _parts(t, n, tables[n], c_tables[t].dtype).items()
        }
        self.widths = [tables[name].width for name in features]
        self.dtypes = [lib.SPMX_F64 if tables[name].dtype == "f64" else lib.SPMX_F32 for name in features]
        self._tickets = itertools.count()
        self._waiting: int | None = None

    def look_up(self, batch: Batch, outputs: Sequence[Array], training: bool) -> int:
        """Fills an output for each feature. Returns the batch's number, for `train`."""
        ticket, pointers = next(self._tickets), _pointers(outputs)
        if training:
            if self._waiting is not None:
                lib.spmx_embedding_skip_gradients(self._handle)  # It finds none if that batch was refused.
            self._waiting = ticket
        offsets, ids, weights = map(_c_list, (batch.offsets, batch.ids, batch.weights))
        c_batch = sized(
            "spmx_embedding_batch",
            state=self._state,
            samples=batch.samples,
            sample_indices=(offsets, len(offsets)),
            embedding_indices=(ids, len(ids)),
            aggregation_weights=(weights, len(weights)),
            offsets=True,
            inference=not training,
        )
        try:
            check(lib.spmx_embedding_enqueue(self._handle, c_batch))
        finally:  # Ctrl-C must leave no batch behind, for the next call to receive as its own.
            check(lib.spmx_embedding_receive(self._handle, batch.samples, pointers, len(outputs)))
        return ticket

    def train(self, batch: Batch, ticket: int, gradients: Sequence[Array], rates: Sequence[float]) -> None:
        self.context.begin("training embedding tables", ticket)
        if ticket != self._waiting:
            self.look_up(batch, [np.empty_like(gradient) for gradient in gradients], training=True)
        check(
            lib.spmx_embedding_send_gradients(
                self._handle, batch.samples, _pointers(gradients), len(gradients), rates
            )
        )
        self._waiting = None

    def read(self, part: Part) -> Array:
        """The whole part, on every rank."""
        values = np.empty(part.shape, STORED[part.dtype])
        rows = ffi.new("spmx_embedding_range *", (part.table, part.kind, 0, part.shape[0]))
        check(lib.spmx_embedding_read(self._handle, rows, ffi.from_buffer(values)))
        return to_shown(values, part.dtype)

    def write(self, part: Part, stored: Array) -> None:
        """Every rank brings the whole part, and writes its share."""
        first, end = (part.shape[0] * (self.context.rank + r) // self.context.size for r in (0, 1))
        rows = ffi.new("spmx_embedding_range *", (part.table, part.kind, first, end - first))
        check(lib.spmx_embedding_write(self._handle, rows, ffi.from_buffer(stored[first:end])))

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.checkpoints.close()
            self._drop()
            self.context.begin("closing embedding tables", self.serial)


def _parts(number: int, name: str, table: Table, dtype: int) -> dict[str, Part]:
    """By the keys that checkpoints give them."""
    parts = {f"{name}.weights": Part(number, lib.SPMX_PART_WEIGHTS, dtype, (table.rows, table.width))}
    for slot in _SLOTS[table.optimizer or "sgd"]:
        kind = choice("spmx_embedding_part", slot, "a slot")
        shape = (table.rows,) if table.optimizer == "rowwise_adagrad" else (table.rows, table.width)
        floats = lib.SPMX_F64 if dtype == lib.SPMX_F64 else lib.SPMX_F32
        parts[f"{name}.{slot}"] = Part(
            number, kind, *((lib.SPMX_I64, (1,)) if slot == "step" else (floats, shape))
        )
    return parts


def as_indices(array: Any) -> Array:
    """Ids or offsets as the engine takes them."""
    if array.dtype.kind in "OSUT":
        return to_stored(array, STR)
    return to_stored(array, lib.SPMX_I32 if array.dtype == np.int32 else lib.SPMX_I64)
