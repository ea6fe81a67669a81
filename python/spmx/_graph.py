"""A parsed program, and what it says of its names."""

import os
from collections.abc import Mapping

from spmx._library import CData, FilePath, c_text, ffi, lib, make, text
from spmx._values import Declaration, Prepared, Source


def _parse(program: str | FilePath) -> CData:
    if isinstance(program, os.PathLike):
        graph = make("spmx_graph", lib.spmx_graph_read, c_text(program))
    else:
        encoded = program.encode()
        graph = make("spmx_graph", lib.spmx_graph_parse, encoded, len(encoded), ffi.NULL)
    return ffi.gc(graph, lib.spmx_graph_destroy)


class Graph:
    """Nothing here is collective."""

    def __init__(self, program: str | FilePath, layouts: Mapping[str, str]) -> None:
        self.handle, self._layouts = _parse(program), layouts
        self.mesh = text(mesh) if (mesh := lib.spmx_graph_mesh(self.handle)) else None
        self.declared: dict[str, Declaration] = {}
        self.inputs: dict[str, Declaration] = {}
        self.variables: dict[str, Declaration] = {}
        found = ffi.new("spmx_declaration *")
        while lib.spmx_graph_declaration(self.handle, len(self.declared), found) == lib.SPMX_OK:
            name = text(found.name)
            dimensions = [text(d) if d else None for d in found.dimensions[0 : found.type.rank]]
            self.declared[name] = Declaration(name, found.type, dimensions, self.stated_layout(name))
            if found.role != lib.SPMX_CONST:
                (self.inputs if found.role == lib.SPMX_INPUT else self.variables)[name] = self.declared[name]
        self.outputs: list[str] = []
        while output := lib.spmx_graph_output_name(self.handle, len(self.outputs)):
            self.outputs.append(text(output))

    def stated_layout(self, name: str) -> str | None:
        own = lib.spmx_graph_layout(self.handle, c_text(name))
        return self._layouts.get(name, text(own) if own else None)

    def is_free(self, dimension: str) -> bool:
        """Whether only inputs have it, so that it may change from call to call."""
        return all(name in self.inputs or dimension not in d.dimensions for name, d in self.declared.items())

    def sizes_of(self, values: Mapping[str, Prepared]) -> dict[str, int]:
        """The dimensions that arrays and tensors give. The first to give one wins; C checks the others."""
        sizes: dict[str, int] = {}
        for name, declared in self.declared.items():
            value = values.get(name)
            if value is not None and not isinstance(value, Source):
                for dimension, size in zip(declared.dimensions, value.shape, strict=True):
                    if dimension:
                        sizes.setdefault(dimension, size)
        return sizes

    def unsized(self, values: Mapping[str, Prepared]) -> set[str]:
        """The dimensions of the inputs with no value that no file and no array gives."""
        waiting = {
            d
            for name, declared in self.inputs.items()
            if name not in values
            for d in declared.dimensions
            if d
        }
        for name, value in values.items():
            if not isinstance(value, Source) or value.has_sizes:
                waiting.difference_update(self.declared[name].dimensions)
        return waiting

    def __str__(self) -> str:
        inputs = ", ".join(f"{name}: {declared.text}" for name, declared in self.inputs.items())
        return f"({inputs}) -> {', '.join(self.outputs) or 'nothing'}"
