"""Our explainers as algorithms for PyG's `Explainer`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.explain.config import ExplanationType, ModelMode, ModelReturnType

from edgewise.core.callables import as_module, parameters_of
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer

_TASKS = {
    ModelMode.binary_classification: "binary",
    ModelMode.multiclass_classification: "multiclass",
    ModelMode.regression: "regression",
}


class PyGAlgorithm(pyg.ExplainerAlgorithm):
    """Lets PyG's `Explainer`, and so its thresholds, metrics and plots, use one of our explainers.

    The mask is the scores, scaled to [0, 1] within each graph, node or link. Where several share an edge, it
    has the highest.

    Args:
        explainer: A ready explainer or, for one that needs no fit, its class.
        subject_type: In a heterogeneous graph, the type of the nodes or links that the model predicts.
    """

    def __init__(
        self, explainer: Explainer | Callable[[Target], Explainer], subject_type: Any = None
    ) -> None:
        super().__init__()
        if not isinstance(explainer, Explainer) and (
            isinstance(explainer, nn.Module) or not callable(explainer)
        ):
            raise InputError("PyGAlgorithm needs an edgewise explainer, as in PyGAlgorithm(ew.Occlusion).")
        if isinstance(explainer, Explainer) and explainer.target.meaning.tags:
            raise InputError("PyG has no task like tagging. Call the explainer's own explain.")
        self.explainer, self.subject_type = explainer, subject_type

    def supports(self) -> bool:
        config = self.explainer_config
        if config.explanation_type != ExplanationType.model or config.node_mask_type is not None:
            raise InputError(
                "edgewise explains a model's own prediction, by its edges. Use explanation_type='model' and "
                "edge_mask_type='object', and leave out node_mask_type."
            )
        return True

    def forward(
        self, model: nn.Module, x: Any, edge_index: Any, *, target: Tensor, index: Any = None, **kwargs: Any
    ) -> pyg.Explanation | pyg.HeteroExplanation:
        lists = edge_index.values() if isinstance(edge_index, dict) else [edge_index]
        if not all(isinstance(edges, Tensor) and edges.layout == torch.strided for edges in lists):
            raise InputError("PyG's masks need an edge list. Pass edge_index, and not a sparse matrix.")
        graph = _graph(x, edge_index, kwargs)
        explainer = self.explainer
        explainer = explainer if isinstance(explainer, Explainer) else explainer(self._target(model, kwargs))
        level, rows = (
            explainer.target.level,
            torch.arange(target.numel() if target.dim() < 2 else len(target)),
        )
        rows = rows if index is None else rows[torch.as_tensor(index).cpu()].flatten()
        if level == "graph":
            graphs, columns = zip(*(_one_of(graph, row) for row in rows.tolist()), strict=True)
            subjects = {}
        else:
            graphs, columns = [graph], [{}] * len(rows)
            links: Any = kwargs.get("edge_label_index")
            if level == "link" and links is None:
                raise InputError("To explain links, call PyG's explainer with edge_label_index=....")
            if isinstance(graph, HeteroData) and self.subject_type is None:
                raise InputError(
                    f"Name the type of the {level}s, as in PyGAlgorithm(explainer, subject_type)."
                )
            chosen = rows if level == "node" else links.reshape(2, -1)[:, rows]
            subjects = {f"{level}s": chosen if isinstance(graph, Data) else (self.subject_type, chosen)}
        _check_same(explainer.target, explainer.target.predict(graphs, **subjects), target, rows)
        return _merged(graph, explainer.explain(graphs, **subjects), columns)

    def _target(self, model: nn.Module, kwargs: dict[str, Any]) -> Target:
        config = self.model_config
        task, level = _TASKS[config.mode], config.task_level.value.replace("edge", "link")
        head = None
        if config.return_type == ModelReturnType.probs:
            head = (lambda p: p.logit(1e-6)) if task == "binary" else (lambda p: (p + 1e-12).log())
        names = [parameter.name for parameter in parameters_of(as_module(model))]
        inputs: dict[str, Any] = dict(zip(names, ("x", "edge_index"), strict=False))
        constants = {name: value for name, value in kwargs.items() if not isinstance(value, Tensor | dict)}
        sizes = {"batch_size": "num_graphs", "num_graphs": "num_graphs", "num_nodes": "num_nodes"}
        inputs |= {name: sizes.get(name, value) for name, value in constants.items()}
        return Target(model, level=level, task=task, head=head, inputs=inputs)


def _graph(x: Any, edge_index: Any, others: dict[str, Any]) -> Data | HeteroData:
    tensors = {name: value for name, value in others.items() if isinstance(value, Tensor)}
    if "edge_label_index" in tensors:
        tensors["edge_label_index"] = tensors["edge_label_index"].reshape(2, -1)
    if not isinstance(edge_index, dict):
        return Data(x, edge_index, **tensors)
    graph = HeteroData({name: value for name, value in tensors.items() if name != "edge_label_index"})
    for name, value in {"x": x, "edge_index": edge_index, **others}.items():
        if isinstance(value, dict):
            graph.set_value_dict(name.removesuffix("_dict"), value)
    return graph


def _one_of(batch: Data | HeteroData, number: int) -> tuple[Data | HeteroData, dict[Any, Tensor]]:
    """One graph of a batch, and its edges' columns there, for each edge type."""
    if not any("batch" in store for store in batch.node_stores):
        return batch, {}
    if isinstance(batch, Data):
        inside = batch.batch == number
        graph, columns = batch.subgraph(inside), {None: inside[batch.edge_index[0]]}
    else:
        each = {name: owners == number for name, owners in batch.batch_dict.items()}
        graph = batch.subgraph(each)
        columns = {name: each[name[0]][edges[0]] for name, edges in batch.edge_index_dict.items()}
    for store in graph.node_stores:
        store.batch = torch.zeros_like(store.batch)
    return graph, {name: own.nonzero().squeeze(1).cpu() for name, own in columns.items()}


def _check_same(ours: Target, predictions: Tensor, theirs: Tensor, rows: Tensor) -> None:
    if ours.task == "regression":
        theirs = theirs.reshape(len(theirs) if theirs.dim() else 1, -1)[:, ours.output].cpu()[rows]
        same = torch.allclose(predictions, theirs, rtol=1e-3, atol=1e-4)
    elif ours.task is not None:
        chances = torch.stack([1 - predictions, predictions], 1) if ours.task == "binary" else predictions
        same = bool((chances.amax(1) - chances.gather(1, theirs.cpu().view(-1, 1)[rows])[:, 0] < 1e-4).all())
    if ours.task is not None and not same:
        raise InputError(
            "The explainer's Target and the model given to PyG make different predictions. Use the same "
            "model, level and task for both."
        )


def _merged(graph: Data | HeteroData, explanations: list[Explanation], columns: Any) -> Any:
    lists = {None: graph.edge_index} if isinstance(graph, Data) else graph.edge_index_dict
    masks = {name: torch.zeros(edges.size(1)) for name, edges in lists.items()}
    for explanation, own in zip(explanations, columns, strict=True):
        if not len(scores := explanation.scores):
            continue
        low, span = scores.min(), scores.max() - scores.min()
        for name, part in ({None: explanation} if None in lists else explanation.by_type()).items():
            ids = own[name][part.edge_ids] if own else part.edge_ids
            scaled = (part.scores - low) / span if span > 0 else torch.ones_like(part.scores)
            masks[name][ids] = masks[name][ids].maximum(scaled.float())
    masks = {name: mask.to(lists[name].device) for name, mask in masks.items()}
    if isinstance(graph, Data):
        return pyg.Explanation(edge_mask=masks[None])
    return pyg.HeteroExplanation().set_value_dict("edge_mask", masks)
