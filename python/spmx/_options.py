"""The keywords of `compile`, and their form in C."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spmx._context import Communicator
from spmx._library import CData, Error, c_text, choice, ffi, sized
from spmx._tensor import Tensor
from spmx._values import Source

MANY_STEPS = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class Options:
    dims: Mapping[str, int] | None = None
    layouts: Mapping[str, str] | None = None
    mesh: str | None = None
    comm: Communicator = None
    threads: int = 0
    seed: int = 0
    missing: float | str | None = None
    no_densify: bool = False
    exchange: str = "auto"
    reorder: str = "auto"
    expected_steps: int | None = None
    batch: Mapping[str, int] | None = None
    shuffle: bool = False
    schedule: str = "auto"
    affinity: str = "off"
    timeout: float = 0
    profile: bool = False
    trace: bool = False


class CompileOptions:
    """An spmx_compile_options, with all that it points to. A binding may also be a C variable."""

    def __init__(
        self,
        options: Options,
        bindings: Mapping[str, Source | Tensor | CData],
        sizes: Mapping[str, int],
        gradients: Sequence[str] = (),
    ) -> None:
        self._kept: list[object] = [dict(bindings)]
        self.gradients = tuple(gradients)
        c_bindings = [self._binding(name, value) for name, value in bindings.items()]
        for name, layout in (options.layouts or {}).items():
            c_bindings.append({"name": self._text(name), "layout": self._text(layout)})
        batch = self._dimensions(options.batch or {})
        if len(batch) > 1:
            raise Error("batch names one dimension")
        self.struct = sized(
            "spmx_compile_options",
            bindings=self._keep(ffi.new("spmx_binding[]", c_bindings)),
            binding_count=len(c_bindings),
            dimensions=self._dimensions(sizes),
            dimension_count=len(sizes),
            gradients=self._keep(ffi.new("char *[]", list(map(self._text, gradients)))),
            gradient_count=len(gradients),
            missing=self._text(None if options.missing is None else str(options.missing)),
            exchange=choice("spmx_exchange_strategy", options.exchange, "exchange"),
            reorder=choice("spmx_reorder", options.reorder, "reorder"),
            expected_steps=operator.index(options.expected_steps or 0),
            no_densify=bool(options.no_densify),
            seed=operator.index(options.seed),
            batch=batch[0] if len(batch) else (ffi.NULL, 0),
            shuffle=bool(options.shuffle),
        )

    def _keep(self, pointer: CData) -> CData:
        self._kept.append(pointer)
        return pointer

    def _text(self, value: str | None) -> CData:
        return self._keep(c_text(value))

    def _binding(self, name: str, value: Source | Tensor | CData) -> dict[str, CData]:
        if isinstance(value, Source):
            return {"name": self._text(name), "source": self._text(value.text)}
        if isinstance(value, Tensor):
            return {"name": self._text(name), "tensor": value._handle}
        return {"name": self._text(name), "variable": value}

    def _dimensions(self, sizes: Mapping[str, int]) -> CData:
        pairs = [(self._text(name), operator.index(size)) for name, size in sizes.items()]
        return self._keep(ffi.new("spmx_dimension[]", pairs))
