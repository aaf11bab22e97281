"""Calling a model on a graph, by the names of its `forward` parameters."""

import copy
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData

from edgewise.core.callables import name_of, parameters_of
from edgewise.core.errors import EdgewiseError, InputError, ModelError
from edgewise.core.forms import Form, Matrix
from edgewise.core.hetero import Typed

Graph: TypeAlias = Data | HeteroData
_OTHER_NAMES = {
    "x": ("h", "feat", "feats", "features", "node_attr", "node_feat", "node_feats", "node_features"),
    "edge_index": ("edges", "edge_idx", "edge_indices", "edge_list"),
    "edge_attr": ("edge_attrs", "edge_feat", "edge_feats", "edge_features"),
    "edge_weight": ("edge_weights",),
    "edge_type": ("edge_types", "etype"),
    "batch": ("batch_idx", "batch_index", "batch_vec"),
    "adj": ("a", "adjacency", "adj_matrix"),
    "num_graphs": ("batch_size",),
}
_USUAL_NAME = {other: name for name, others in _OTHER_NAMES.items() for other in others}
_MAY_BE_NONE = ("x", "edge_attr", "edge_weight")  # by PyG's convention
_EDGES = {"edge_index", "adj", "adj_t"}
_ABSENT = object()
_OWN_MATRIX = "Edges cannot be deleted from a fixed matrix: let it come from the graph, as in Data(adj=A)."


class Caller:
    """`inputs` fills parameters by hand: with an attribute's name, a function of the graph, or a constant."""

    def __init__(self, model: nn.Module, inputs: Mapping[str, Any] | None = None) -> None:
        if not isinstance(inputs, Mapping | None):
            raise InputError("inputs must be a dict from forward's parameters, as in {'h': 'x'}.")
        self.model, self.name, self.inputs = model, name_of(model), dict(inputs or {})
        self.parameters = parameters_of(model)
        listed = {parameter.name for parameter in self.parameters}
        self.parameters += [Parameter(n, Parameter.KEYWORD_ONLY) for n in self.inputs if n not in listed]
        unfilled = [parameter for parameter in self.parameters if parameter.name not in self.inputs]
        self.usual = _usual_names(unfilled, [name for name in self.inputs.values() if isinstance(name, str)])
        wanted = {
            *self.usual.values(),
            *({"edge_index"} & listed - self.inputs.keys()),
            *(name for name in self.inputs.values() if isinstance(name, str)),
        }
        self.wanted = {name.removesuffix("_dict") for name in wanted}
        required = [own.name for own in unfilled if own.default is own.empty or len(self.parameters) == 1]
        self.whole = required[0] if len(required) == 1 and not self.wanted & _EDGES else None
        self.by_hand = any(map(callable, self.inputs.values()))
        if self.inputs and self.whole and self.usual[self.whole] == "x":
            self.whole = None

    @property
    def sees_batch(self) -> bool:
        return self.whole is not None or self.by_hand or bool(self.wanted & {"batch", "ptr"})

    def needs_matrix(self, form: Form) -> bool:
        """A dense one, which is the square of the graph in size, so that batches must not be made."""
        if isinstance(form, Matrix):
            return form.layout == torch.strided
        return not isinstance(form, Typed) and bool(self.wanted & {"adj", "adj_t"})

    def __call__(self, graph: Graph) -> Any:
        """The model may write into the graph."""
        try:
            values = self.fill(graph)
            in_order = [own.name for own in self.parameters if own.kind is own.POSITIONAL_ONLY]
            return self.model(*[values.pop(name) for name in in_order if name in values], **values)
        except EdgewiseError:
            raise
        except Exception as error:
            hint = "To withhold one, pass inputs={'edge_attr': None}."
            if self.whole and self.usual[self.whole] == "x":
                hint = f"As its only parameter, {self.whole} was given the whole Data. {_OWN_MATRIX}"
            raise ModelError(
                f"{self.name} failed on a batch of these graphs: {error!r}. Check that they have the "
                f"attributes, widths and types that it was trained on. {hint}"
            ) from error

    def fill(self, graph: Graph) -> dict[str, Any]:
        if self.whole is None and not self.by_hand and not self.wanted & _EDGES:
            raise ModelError(
                f"{self.name} must take edge_index, or the whole Data as its only parameter. If the edges "
                f"go by another name, say so: inputs={{'bonds': 'edge_index'}}. {_OWN_MATRIX}"
            )
        values = {}
        for parameter in self.parameters:
            if (value := self._value(parameter, graph)) is not _ABSENT:
                values[parameter.name] = value
        if self._is_padded(graph):
            # PyG's dense layers take a padded batch, here of one graph.
            padded = [name for name, usual in self.usual.items() if usual in ("x", "adj", "adj_t", "mask")]
            values |= {name: values[name][None] for name in padded if values.get(name) is not None}
        return values

    def _is_padded(self, graph: Graph) -> bool:
        return isinstance(graph, Data) and {"adj", "mask"} <= self.wanted

    def _value(self, parameter: Parameter, graph: Graph) -> Any:
        name = parameter.name
        if name == self.whole:
            return graph
        if name in self.inputs:
            source = self.inputs[name]
            if not isinstance(source, str):
                return source(graph) if callable(source) else source
            value = _read(graph, source)
        else:
            source = name if name in graph or not self.usual[name] else self.usual[name]
            value = _read(graph, source) if self.usual[name] or name in graph else _ABSENT
        if value is _ABSENT and source == "mask" and self._is_padded(graph):
            return torch.ones_like(graph.batch, dtype=torch.bool)
        if value is not _ABSENT or (parameter.default is not parameter.empty and name not in self.inputs):
            return value
        if source in _MAY_BE_NONE and name not in self.inputs:
            return None
        raise ModelError(
            f"{self.name} needs {source!r}, but the graphs have only {', '.join(sorted(graph.keys()))}. "
            f"Add that attribute, or say what fills the parameter: inputs={{{name!r}: 'x'}}."
        )


def _usual_names(parameters: list[Parameter], taken: list[str]) -> dict[str, str]:
    """Beside `x`, a parameter `h` is something else, and so is one with a default of its own."""
    usual, taken = {}, [*taken, *(parameter.name for parameter in parameters)]
    for parameter in parameters:
        guess = _USUAL_NAME.get(parameter.name.lower(), parameter.name.lower())
        required = parameter.default is parameter.empty
        clash = guess in taken and guess != parameter.name
        others = _EDGES & set(taken) - {parameter.name}
        spare = guess in _EDGES and not required and (others or "x" not in taken)
        usual[parameter.name] = "" if clash or spare or not (required or parameter.default is None) else guess
        taken.append(usual[parameter.name])
    return usual


def _read(graph: Graph, key: str) -> Any:
    if isinstance(graph, HeteroData):
        if key in graph._global_store:
            return graph[key]
        found = graph.collect(key.removesuffix("_dict"), allow_empty=True)
        if key.startswith("edge_label") and not key.endswith("_dict") and found:
            return next(iter(found.values()))
        return found or _ABSENT
    if key in graph:
        return graph[key]
    return _DERIVED[key](graph) if key in _DERIVED else _ABSENT


def _dense(graph: Data) -> Tensor:
    """Row i, column j holds the weight of the edge from i to j."""
    like = graph.x if graph.x is not None and graph.x.is_floating_point() else torch.empty(0)
    matrix = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=like.dtype, device=graph.edge_index.device)
    weights = matrix.new_ones(()) if graph.edge_weight is None else graph.edge_weight.to(matrix).flatten()
    return matrix.index_put_(tuple(graph.edge_index), weights, accumulate=True)


_DERIVED: dict[str, Callable[[Data], Any]] = {
    "adj": _dense,
    "adj_t": lambda graph: _dense(graph).T,
    "num_nodes": lambda graph: graph.num_nodes,
    "num_graphs": lambda graph: int(graph.batch.max()) + 1,
}


def call(model: nn.Module, graph: Data) -> Tensor:
    """For our own models, outside any explanation."""
    return Caller(model)(copy.copy(graph).apply(Tensor.clone))
