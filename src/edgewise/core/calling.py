"""Calling a model on a graph, by the names of its `forward` parameters."""

import copy
import inspect

from torch import Tensor, nn
from torch_geometric.data import Data

from edgewise.core.errors import EdgewiseError, ModelError

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def call(model: nn.Module, graph: Data) -> Tensor:
    # Models write into their inputs, and a batch is run many times.
    graph = copy.copy(graph).apply(lambda tensor: tensor.clone())
    arguments, keywords = _arguments(model, graph)
    try:
        output = model(*arguments, **keywords)
    except EdgewiseError:
        raise
    except (RuntimeError, IndexError, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise ModelError(
            f"{type(model).__name__} failed on a batch of these graphs: {error!r}. "
            "Check that they have the attributes, widths and types that it was trained on."
        ) from error
    if not isinstance(output, Tensor):
        raise ModelError(
            f"{type(model).__name__} returned a {type(output).__name__}, and one tensor was expected. "
            "Wrap it in a module that returns the tensor to explain."
        )
    return output


def _arguments(model: nn.Module, graph: Data) -> tuple[list, dict]:
    parameters = [p for p in inspect.signature(model.forward).parameters.values() if p.kind not in _VARIADIC]
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    if len(parameters) == 1 or (len(required) == 1 and not any(p.name in graph for p in parameters)):
        return [graph], {}
    keywords = {parameter.name: graph[parameter.name] for parameter in parameters if parameter.name in graph}
    for name in required:
        if name not in keywords:
            if name not in ("x", "edge_attr", "edge_weight"):  # PyG's convention for these is None
                raise ModelError(
                    f"{type(model).__name__}.forward needs {name!r}, but the graphs have only "
                    f"{', '.join(sorted(graph.keys()))}. Add that attribute, or rename the parameter."
                )
            keywords[name] = None
    if "edge_index" not in keywords:
        raise ModelError(
            f"{type(model).__name__}.forward must take edge_index, or the whole Data as its only parameter."
        )
    return [], keywords
