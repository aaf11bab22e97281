"""Checks, on the user's own model, that a mask reaches every use of an edge and changes nothing else."""

import copy
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

from edgewise.core.errors import ModelError
from edgewise.core.instances import Instances
from edgewise.core.marking import Marker
from edgewise.core.masking import Scaling
from edgewise.core.messages import Call, MessageEditor, bypass
from edgewise.core.numbers import agree
from edgewise.core.runner import Runner
from edgewise.core.tracing import STILL_APPLY

ENOUGH_EDGES = 200  # until a batch this large has passed, one of twice the size is checked again


@dataclass(frozen=True)
class Wiring:
    """What the checks learned about the model."""

    foreign: frozenset[Call] = frozenset()
    unweighted: frozenset[str] = frozenset()
    edges: int = 0  # in the batch that was checked

    def needs_check(self, instances: Instances) -> bool:
        return self.edges < ENOUGH_EDGES and len(instances.covered) > 2 * self.edges

    def scaling(self, weights: Tensor) -> Scaling:
        return Scaling(weights, self.foreign, self.unweighted)


def check_masks(runner: Runner, instances: Instances, dtype: torch.dtype) -> Wiring:
    graph, nothing = instances.graph, torch.arange(0, device=instances.covered.device)
    ones = torch.ones(graph.edge_index.size(1), dtype=dtype, device=nothing.device)
    intact, bare = (
        runner.output(instances),
        _rewired(graph, graph.edge_index[:, nothing], instances.per_edge, nothing),
    )
    foreign = _find_foreign(runner, instances, bare)
    wiring = Wiring(
        foreign, _find_unweighted(runner, instances, foreign, ones, intact), len(instances.covered)
    )
    shut = runner.output(instances, editor=wiring.scaling(0 * ones))
    ignored = torch.equal(shut, intact) and not agree(runner.output(instances, bare), intact)
    if ignored or _leaks(runner, instances, foreign):
        raise ModelError(f"The model uses edges outside its layers' messages. {bypass(runner.call.model)}")
    if not torch.is_inference_mode_enabled():
        _check_gradient(runner, instances, wiring, ones)
    return wiring


@torch.enable_grad()
def _check_gradient(runner: Runner, instances: Instances, wiring: Wiring, ones: Tensor) -> None:
    weights = ones.clone().requires_grad_()
    output = runner.forward(instances, editor=wiring.scaling(weights)).encoded
    try:
        torch.autograd.grad(output.sum(), weights)
    except RuntimeError as error:
        raise ModelError(
            f"No gradient leads from the output back to the messages ({error}). Look for detach(), NumPy and "
            f"gradient checkpointing. {STILL_APPLY}"
        ) from error


class _Census(MessageEditor):
    def __init__(self) -> None:
        super().__init__()
        self.rounds: defaultdict[Call, list[Tensor]] = defaultdict(list)

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        self.rounds[self.call_of(module)].append(edges)
        return messages

    def check_reached(self) -> None:
        return


def _find_foreign(runner: Runner, instances: Instances, bare: Data) -> frozenset[Call]:
    """The calls that pass messages on the very same edges once the graph has none."""
    before, after = _Census(), _Census()
    runner.output(instances, editor=before)
    runner.output(instances, bare, after)
    return frozenset(
        call
        for call, rounds in before.rounds.items()
        if len(rounds) == len(after.rounds[call])
        and all(map(torch.equal, rounds, after.rounds[call]))
        and any((edges[0] != edges[1]).any() for edges in rounds)
    )


def _find_unweighted(
    runner: Runner, instances: Instances, foreign: frozenset[Call], ones: Tensor, intact: Tensor
) -> frozenset[str]:
    """A layer may have a parameter for edge weights, and yet fail or act otherwise when it is given some."""
    unweighted: frozenset[str] = frozenset()
    while True:
        editor = Scaling(ones, foreign, unweighted)
        try:
            if agree(runner.output(instances, editor=editor), intact):
                return unweighted
            if not editor.weighed:
                raise ModelError(f"Weights of 1 on all edges change the model's output. {STILL_APPLY}")
            unweighted |= set(editor.weighed)
        except ModelError as error:
            if error.__cause__ is None or not editor.weighed:  # our own refusals have no cause
                raise
            unweighted |= {editor.weighed[-1]}


class _Replay(MessageEditor):
    """Gives each round the result that it had in the first pass, and notes the node states that it read."""

    def __init__(self, foreign: frozenset[Call], results: list[Tensor] | None = None) -> None:
        super().__init__(foreign)
        self.earlier = results
        self.results: list[Tensor] = []
        self.states: list[Tensor] = []

    def hook(self, module: MessagePassing, hooks: ExitStack) -> None:
        super().hook(module, hooks)
        hooks.enter_context(module.register_propagate_forward_hook(self._see_result))

    def edit(self, module: MessagePassing, edges: Tensor, messages: Tensor) -> Tensor:
        return 0 * messages if isinstance(module, Marker) else messages  # the model adds these up itself

    def _see_result(self, module: nn.Module, inputs: tuple, result: Tensor) -> Tensor:
        x = inputs[2].get("x")
        self.states += [
            own.clone() for own in (x if isinstance(x, tuple) else [x]) if isinstance(own, Tensor)
        ]
        if not isinstance(result, Tensor):
            return result
        self.results.append(result.clone())
        earlier = (self.earlier or [])[len(self.results) - 1 :][:1]
        return earlier[0] if earlier and earlier[0].shape == result.shape else result


def _leaks(runner: Runner, instances: Instances, foreign: frozenset[Call]) -> bool:
    """With all messages held as they were, nothing may change when nodes of one degree trade edges, and all
    edges get the same attributes. Weights are the same in both passes, since they may enter through degrees.
    """
    graph, first = instances.graph, _Replay(foreign)
    types = graph.edge_type if instances.source.schema(0) else torch.zeros_like(graph.edge_index[0])
    columns = torch.arange(len(types), device=types.device)
    alike = scatter(columns, types, reduce="min")[types]  # the first edge of each one's type
    varying = [key for key in instances.per_edge if key != "edge_type"]
    weights = [key for key in varying if "weight" in key]
    expected = runner.output(instances, _rewired(graph, graph.edge_index, weights, alike), first)
    second = _Replay(foreign, first.results)
    traded = _rewired(graph, _trades(instances)[graph.edge_index], varying, alike)
    output = runner.output(instances, traded, second)
    pairs = [(output, expected), *zip(second.states, first.states, strict=False)]
    return not all(
        ours.shape == theirs.shape
        and (not ours.is_floating_point() or not ours.numel() or agree(ours, theirs))
        for ours, theirs in pairs
    )


def _trades(instances: Instances) -> Tensor:
    """A permutation that moves each node to the next of its instance, type and degrees."""
    graph, (senders, receivers) = instances.graph, instances.graph.edge_index
    types = graph.get("edge_type")
    types = types.long() if isinstance(types, Tensor) and types.shape == senders.shape else 0 * senders
    keys = (types + 1 + 977 * (senders == receivers)) ** 2
    traits = [
        graph.batch,
        *(torch.zeros_like(graph.batch).index_add_(0, e, keys) for e in (senders, receivers)),
    ]
    traits += [graph.x[:, 0]] if instances.source.schema(0) else []
    groups = torch.stack(traits).unique(dim=1, return_inverse=True)[1]
    order, counts = groups.argsort(stable=True), groups.bincount()
    first = (counts.cumsum(0) - counts)[groups[order]]
    following = first + (torch.arange(len(order), device=order.device) - first + 1) % counts[groups[order]]
    return torch.empty_like(order).index_copy_(0, order, order[following])


def _rewired(graph: Data, edge_index: Tensor, keys: list[str], rows: Tensor) -> Data:
    """With these edges, and these rows of the attributes in `keys`."""
    return copy.copy(graph).update({"edge_index": edge_index, **{key: graph[key][rows] for key in keys}})
