"""The embedding engine as a module."""

import dataclasses
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from spmx._context import Communicator, context_of, settings
from spmx._dtypes import BF16, Array, to_stored
from spmx._engine import Batch, Engine, as_indices
from spmx._engine import Table as Table
from spmx._library import Error, FilePath, lib

TableLike = Table | tuple[int, int] | Mapping[str, Any]


def _as_table(given: TableLike, defaults: Mapping[str, Any]) -> Table:
    table = (
        given if isinstance(given, Table) else Table(**given) if isinstance(given, Mapping) else Table(*given)
    )
    own = {key: value for key, value in dataclasses.asdict(table).items() if value is not None}
    return Table(**{**defaults, **own})


def _as_array(value: Any, copy: bool = False) -> Array:
    """With `copy`, it borrows only from PyTorch's tensors, which cannot change unnoticed."""
    if not isinstance(value, torch.Tensor):
        return np.array(value) if copy else np.asarray(value)
    return np.asarray((value.float() if value.dtype == torch.bfloat16 else value).detach().numpy())


class _Ticket(np.ndarray[Any, Any]):
    """The memory of a saved tensor, so that a batch is freed when the backward pass frees its graph."""

    batch: Batch


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, module: "EmbeddingBags", batch: Batch, _anchor: Any, *inputs: Any
    ) -> tuple[Any, ...]:
        outputs, number = module._look_up(batch, training=True)
        ticket = module._tickets[number] = np.array([number]).view(_Ticket)
        ticket.batch, ctx.module = batch, module
        ctx.save_for_backward(torch.from_numpy(ticket), *inputs)  # PyTorch notices if the inputs change.
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Any) -> tuple[None, ...]:
        module: EmbeddingBags = ctx.module
        engine = module._engine
        with engine.context:
            with module._checking("training embedding tables"):
                saved, *inputs = ctx.saved_tensors
                ticket = module._tickets.get(number := int(saved))
                if ticket is None:
                    raise Error("the forward call's ids are gone, because a hook has moved its saved tensors")
                if module.average_gradients and engine.context.size > 1:
                    gradients = tuple(gradient / engine.context.size for gradient in gradients)
                arrays = [gradient.contiguous().numpy() for gradient in gradients]
                rates = [float(module.rates[name]) for name in module.tables]
            engine.train(ticket.batch, number, arrays, rates)
        return (None,) * (3 + len(inputs))


class EmbeddingBags(torch.nn.Module):
    """Embedding tables that are spread over the ranks: ids and offsets in, bags out. Making it is collective.

    `tables` has a `Table`, its keywords or `(rows, width)` for each, by name or in a list. `defaults` are
    keywords of `Table` for all of them, such as `optimizer="adagrad"` or `combiner="sum"`. `features` names
    the table of each feature, by the feature's name or in a list; by default each table has one.

    The tables are no parameters of PyTorch's: their optimizer takes a step within `backward()`, for each
    forward call, by the sum of all ranks' gradients. With `average_gradients` it is by their mean, as with
    `DistributedDataParallel`. `rates` has each table's rate, which a schedule may change between steps.

    `state_dict()` and `load_state_dict()` are collective, and have whole tables and slots on every rank.
    `save` and `resume` do without gathering.
    """

    __module__ = "spmx.torch"

    def __init__(
        self,
        tables: Mapping[str, TableLike] | Sequence[TableLike],
        *,
        features: Mapping[str, str] | Sequence[str | int] | None = None,
        rate: float = 0.01,
        include_last_offset: bool = False,
        average_gradients: bool = False,
        memory_budget: int = 0,
        comm: Communicator = None,
        threads: int = 0,
        timeout: float = 0,
        **defaults: Any,
    ) -> None:
        super().__init__()
        self.include_last_offset, self.average_gradients = include_last_offset, average_gradients
        first = context_of(comm)
        with first, first.checking("making embedding tables"):
            named = (
                tables if isinstance(tables, Mapping) else {str(t): table for t, table in enumerate(tables)}
            )
            self.tables = {
                name: _as_table(table, {"rate": rate, **defaults}) for name, table in named.items()
            }
            if features is None:
                features = {name: name for name in self.tables}
            pairs = features.items() if isinstance(features, Mapping) else enumerate(features)
            self.features = {str(feature): str(table) for feature, table in pairs}
            for feature, table in self.features.items():
                if table not in self.tables:
                    raise Error(f"feature {feature}: there is no table named {table!r}")
            wanted = settings(threads=threads, timeout=timeout)
        context = context_of(comm, wanted)
        with context:
            self._engine = Engine(context, self.tables, list(self.features.values()), memory_budget)
        self.rates = {name: table.rate or 0.0 for name, table in self.tables.items()}
        self._tickets: weakref.WeakValueDictionary[int, _Ticket] = weakref.WeakValueDictionary()
        self._anchor = torch.zeros(
            (), requires_grad=True
        )  # Autograd visits only what depends on such a tensor.

    def forward(self, ids: Any, offsets: Any = None, weights: Any = None) -> Any:
        """Collective. The bags of this rank's samples, as [samples, width] for each feature.

        `ids` has an array for each feature, in a list or by name, and the result is a tuple or a dict to
        match. A lone feature may do without. An array holds integers, with -1 for padding, or strings. It is
        [samples, bag], or else flat, with `offsets` at which the bags start or one id for each sample.
        `offsets` and `weights` come as `ids` do, and one array of offsets serves all features. Ranks may have
        different numbers of samples, or none. The tables are trained unless this is in `eval()` mode or under
        `no_grad()`.
        """
        training = self.training and torch.is_grad_enabled()
        with self._engine.context:
            with self._checking("looking up embeddings", training):
                is_lone = len(self.features) == 1 and hasattr(ids, "shape")
                lists = [
                    self._by_feature(ids, "ids", is_lone),
                    self._by_feature(offsets, "offsets", is_lone or _is_flat(offsets)),
                    self._by_feature(weights, "weights", is_lone),
                ]
                batch = self._batch(lists[0], lists[1], lists[2], copy=training)
            if training:
                tensors = {id(x): x for items in lists for x in items if isinstance(x, torch.Tensor)}
                outputs = _Lookup.apply(self, batch, self._anchor, *tensors.values())
            else:
                outputs, _ = self._look_up(batch, training=False)
        if isinstance(ids, Mapping):
            return dict(zip(self.features, outputs, strict=True))
        return outputs[0] if is_lone else outputs

    @contextmanager
    def _checking(self, call: str, *details: object) -> Iterator[None]:
        with self._engine.context.checking(call, self._engine.serial, details):
            if self._engine.closed:
                raise Error("the embedding tables are closed")
            yield

    def _by_feature(self, given: Any, what: str, serves_all: bool) -> list[Any]:
        if given is None or serves_all:
            return [given] * len(self.features)
        if isinstance(given, Mapping):
            if not given.keys() <= self.features.keys() or (
                what == "ids" and len(given) != len(self.features)
            ):
                raise Error(f"there are {what} for {list(given)}, but the features are {list(self.features)}")
            return [given.get(feature) for feature in self.features]
        if len(given) != len(self.features):
            raise Error(f"there are {len(given)} arrays of {what} for {len(self.features)} features")
        return list(given)

    def _batch(self, ids: list[Any], offsets: list[Any], weights: list[Any], copy: bool) -> Batch:
        batch = Batch(0, [], [], [])
        for f, feature in enumerate(self.features):
            if getattr(weights[f], "requires_grad", False) and torch.is_grad_enabled():
                raise Error(f"feature {feature}: bags have no gradient by their weights; detach those")
            own = _as_array(ids[f], copy)
            starts = self._offsets(own, offsets[f], feature, copy)
            factors = np.empty(0, np.float32) if weights[f] is None else _as_array(weights[f], copy)
            if weights[f] is not None and factors.shape != own.shape:
                raise Error(
                    f"feature {feature}: the weights have the shape {factors.shape}, and the ids {own.shape}"
                )
            if f and len(starts) != batch.samples + 1:
                raise Error(
                    f"feature {feature} has {len(starts) - 1} samples, but the first has {batch.samples}"
                )
            batch.samples = len(starts) - 1
            batch.ids.append(as_indices(own))
            batch.offsets.append(starts)
            batch.weights.append(to_stored(factors, self._engine.dtypes[f]))
        return batch

    def _offsets(self, ids: Array, given: Any, feature: str, copy: bool) -> Array:
        if ids.ndim not in (1, 2) or (ids.ndim == 2 and given is not None):
            raise Error(
                f"feature {feature}: ids are flat, or [samples, bag] with no offsets, not {ids.shape}"
            )
        if given is None:
            return np.arange(len(ids) + 1) * (ids.shape[1] if ids.ndim == 2 else 1)
        starts = to_stored(_as_array(given, copy), lib.SPMX_I64)
        if starts.ndim != 1 or (self.include_last_offset and not starts.size):
            raise Error(f"feature {feature}: the offsets cannot have the shape {starts.shape}")
        return starts if self.include_last_offset else np.append(starts, ids.size)

    def _look_up(self, batch: Batch, training: bool) -> tuple[tuple[Any, ...], int]:
        engine = self._engine
        dtypes = (torch.float64 if dtype == lib.SPMX_F64 else torch.float32 for dtype in engine.dtypes)
        outputs = tuple(
            torch.empty(batch.samples, w, dtype=d) for w, d in zip(engine.widths, dtypes, strict=True)
        )
        return outputs, engine.look_up(batch, [output.numpy() for output in outputs], training)

    def save(self, folder: FilePath, step: int = 0) -> None:
        """Collective. Saves the tables and slots as a checkpoint, which any number of ranks can resume from.

        A checkpoint that is there already is replaced only if this has resumed from it or saved it.
        """
        with self._engine.context:
            with self._checking("saving a checkpoint"):
                step = int(np.int64(step))
            self._engine.checkpoints.save(folder, step)

    def resume(self, folder: FilePath) -> int:
        """Collective. Loads the tables and slots, and returns the saved step: 0 with no checkpoint yet."""
        with self._engine.context:
            with self._checking("resuming from a checkpoint"):
                pass
            return self._engine.checkpoints.resume(folder)

    def close(self) -> None:
        """Collective. Frees the tables now, and not in a later call once all ranks have dropped this."""
        with self._engine.context:
            self._engine.close()

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        with self._engine.context:
            with self._checking("gathering a state_dict"):
                pass
            for key, part in self._engine.parts.items():
                whole = torch.from_numpy(self._engine.read(part))
                destination[prefix + key] = whole.to(torch.bfloat16) if part.dtype == BF16 else whole

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: object,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        parts = self._engine.parts
        given = {
            key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)
        }
        missing_keys.extend(prefix + key for key in parts if key not in given)
        unexpected_keys.extend(prefix + key for key in given if key not in parts)
        keys = [key for key in parts if key in given]
        with self._engine.context:
            with self._checking("loading a state_dict", keys):
                stored = {key: to_stored(_as_array(given[key]), parts[key].dtype) for key in keys}
                for key, array in stored.items():
                    if array.shape != parts[key].shape:
                        raise Error(f"{prefix}{key} has the shape {parts[key].shape}, not {array.shape}")
            for key, array in stored.items():
                self._engine.write(parts[key], array)

    def extra_repr(self) -> str:
        return "\n".join(
            f"{name}: {table.rows} x {table.width}, {table.combiner or 'mean'}, {table.optimizer or 'sgd'}"
            for name, table in self.tables.items()
        )


def _is_flat(offsets: Any) -> bool:
    return len(getattr(offsets, "shape", ())) == 1
