"""The backend of `torch.compile`.

AOTAutograd turns each of Dynamo's graphs into ATen ops without side effects. Runs of those go through PyTorch's ONNX
exporter to Braze, and PyTorch runs what lies between them.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch import fx
from torch._dynamo.backends.common import aot_autograd

from braze._torch_export import Place, decompositions, export, place_of
from braze._torch_program import Part, Settings


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options` are the fields of `Settings`. Inductor's modes mean nothing here."""
    settings = Settings(**(options or {}))
    compiler = aot_autograd(
        inference_compiler=lambda graph, _: make_boxed_func(Splitter(graph, settings).split().forward),
        fw_compiler=_with_gradients,
        bw_compiler=lambda graph, _: make_boxed_func(graph.forward),
        decompositions=decompositions(),
        keep_inference_input_mutations=False,
    )
    return compiler(module, example_inputs)


def _with_gradients(module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
    warnings.warn(
        "braze: this call needs gradients, so PyTorch runs it. For inference, call it under torch.no_grad().",
        stacklevel=1,
    )
    return make_boxed_func(module.forward)


def _weights(module: fx.GraphModule) -> set[fx.Node]:
    """The parameters and buffers that the graph leaves as they are."""
    metadata = torch._guards.TracingContext.get().fw_metadata
    inputs = list(module.graph.find_nodes(op="placeholder"))
    # Tokens of effects and the parts of tensor subclasses would shift the positions.
    if len(inputs) != len(metadata.input_info):
        return set()
    return {inputs[i] for i in metadata.static_input_indices if not metadata.input_info[i].mutates_data}


class Splitter:
    """Copies a graph, with one call in place of each run of ops that Braze takes."""

    def __init__(self, module: fx.GraphModule, settings: Settings) -> None:
        self.module, self.settings = module, settings
        self.weights = _weights(module) if settings.freeze else set()
        self.places: dict[fx.Node, Place] = {}
        for node in module.graph.nodes:
            self.places[node] = place_of(node, self.places)
        self.graph = fx.Graph()
        self.copies: dict[fx.Node, fx.Node] = {}

    def split(self) -> fx.GraphModule:
        nodes = list(self.module.graph.nodes)
        for node in nodes:
            if node.op in ("placeholder", "get_attr"):
                self.copy(node)
        steps = [node for node in nodes if node not in self.copies and self.places[node] != Place.ANYWHERE]
        for place, run in itertools.groupby(steps, self.places.get):
            if place == Place.BRAZE:
                self.add_call(list(run))
            else:
                for node in run:
                    self.copy(node)
        return fx.GraphModule(self.module, self.graph)

    def copy(self, node: fx.Node) -> fx.Node:
        if node not in self.copies:
            self.copies[node] = self.graph.node_copy(node, self.copy)
        return self.copies[node]

    def add_call(self, run: list[fx.Node]) -> None:
        inside = set(run)
        # Views and arithmetic on sizes are repeated on whichever side reads them.
        read_outside: set[fx.Node] = set()
        for node in reversed(self.module.graph.nodes):
            if self.places[node] == Place.ANYWHERE:
                if not inside.isdisjoint(node.users):
                    inside.add(node)
                if node not in read_outside:
                    continue
            elif node in inside:
                continue
            read_outside.update(node.all_input_nodes)
        members = [node for node in self.module.graph.nodes if node in inside]
        inputs = list(dict.fromkeys(n for node in members for n in node.all_input_nodes if n not in inside))
        outputs = [node for node in run if node in read_outside]
        if not outputs:
            return
        try:
            exported = export(members, inputs, outputs)
            frozen = [i for i, node in enumerate(exported.inputs) if node in self.weights]
            part = Part(exported, _as_module(members, inputs, outputs), inputs, frozen, self.settings)
        except Exception as error:
            self.settings.fall_back(error)
            for node in run:
                self.copy(node)
            return
        call = self.graph.call_function(part.run, tuple(map(self.copy, inputs)))
        for position, node in enumerate(outputs):
            self.copies[node] = fx.Proxy(call)[position].node


def _as_module(members: list[fx.Node], inputs: list[fx.Node], outputs: list[fx.Node]) -> fx.GraphModule:
    graph = fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}
    for node in members:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return fx.GraphModule({}, graph)
