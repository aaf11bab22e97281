"""What edgewise makes of a model, and which explainers apply to it."""

import textwrap
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from edgewise.core.errors import EdgewiseError
from edgewise.core.fields import EVERYWHERE, Fields
from edgewise.core.forms import Form
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances, Source
from edgewise.core.numbers import agree
from edgewise.core.subjects import Links, Nodes
from edgewise.core.target import Target, check_target
from edgewise.core.tracing import STILL_APPLY
from edgewise.core.views import views
from edgewise.explainers.registry import METHODS
from edgewise.metrics.noise import edge_noise

SAMPLE, WIDTH = 8, 110
DELETED = (0.2, 0.5, 1.0)  # the shares of edges on which a weight of 0 is compared with deletion


@dataclass
class Findings:
    facts: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # by operation, as in `Explainer.NEEDS`
    exact: bool = False  # a weight of 0 equals deletion

    def attempt(self, operation: str, work: Callable[[], None]) -> bool:
        try:
            work()
        except EdgewiseError as error:
            self.faults[operation] = str(error).removesuffix(STILL_APPLY).strip()
        return operation not in self.faults

    def __str__(self) -> str:
        groups = defaultdict(list)
        for name, method in METHODS.items():
            groups[next((self.faults[n] for n in ("delete", *method.NEEDS) if n in self.faults), "")].append(
                name
            )
        lines = [*self.facts.items(), ("Apply", ", ".join(groups.pop("", ["none"])))]
        lines += [("Do not", f"{', '.join(names)}. {fault}") for fault, names in groups.items()]
        return "\n".join(
            textwrap.fill(text, WIDTH, initial_indent=f"{title:<12}", subsequent_indent=" " * 12)
            for title, text in lines
        )


def check(target: Target, graph: Graphs, nodes: Nodes | None = None, links: Links | None = None) -> None:
    """Try the model on a graph, or on a few of many, and print what was found and which explainers apply."""
    check_target(target)
    print(examine(target, graph, nodes, links))


def examine(
    target: Target, graphs: Graphs, nodes: Nodes | None = None, links: Links | None = None
) -> Findings:
    found, batches = Findings({"Target": repr(target)}), []

    def run() -> None:
        source = target.source(graphs, nodes, links)
        if not len(linked := source.with_edges()):
            raise EdgewiseError("There are no edges to try the model on. Pass a graph that has some.")
        batches.append(source.take(linked[:: -(-len(linked) // (2 if source.alone else SAMPLE))]))
        _describe_call(found, target, source, batches[0])

    if found.attempt("delete", run):
        found.attempt("replace", lambda: _try_replacing(found, target, batches[0]))
        found.attempt("scale", lambda: _try_scaling(found, target, batches[0]))
        found.attempt("embed", lambda: _find_embeddings(found, target, batches[0]))
        found.attempt("decode", target.check_decoding)
    return found


def _describe_call(found: Findings, target: Target, source: Source, batch: Instances) -> None:
    runner, intact = target.runner, target.run(batch)
    alone, call = runner.is_alone(source), runner.call
    filled = call.fill(next(views(batch, batch.graph, alone)).shown.graph)
    unfilled = ", ".join(own.name for own in call.parameters if own.name not in filled)
    found.facts["Call"] = (
        f"{call.name}({', '.join(filled)}), on {'one graph at a time' if alone else 'batches'}."
        + (f" Left at their defaults: {unfilled}." if unfilled else "")
    )
    if call.needs_matrix(source.form) and type(source.form) is Form:
        found.facts["Call"] += (
            " Its matrix is made from edge_index, with no loops added and no normalisation."
        )
    each = "node" if target.meaning.tags else target.level
    found.facts["Output"] = f"{intact.size(-1)} column(s) for each {each}."
    if torch.equal(target.delete(batch, torch.ones_like(batch.covered, dtype=torch.bool)), intact):
        found.facts["Output"] += (
            " It did not change when every edge was deleted: does the model keep its own?"
        )
    found.facts["Hops"] = _hops(source, runner.count_hops(batch))


def _hops(source: Source, announced: int) -> str:
    if not isinstance(source, Fields):
        return (
            f"{announced} round(s) of messages." if announced else "Unknown, and not needed for whole graphs."
        )
    reach = source.reach
    if reach.hops == EVERYWHERE:
        return "Any edge can matter, so each try runs the model on the whole graph."
    extras = {
        ", along and against the edges": reach.both_ways,
        ", and the degrees at the rim": reach.rim,
        ". Each try runs the model on all nodes": reach.all_nodes,
    }
    return f"{reach.hops}{''.join(text for text, holds in extras.items() if holds)}."


def _try_replacing(found: Findings, target: Target, batch: Instances) -> None:
    recording, layers = target.record(batch), defaultdict(list)
    for own in recording.rounds:
        layers[own.layer.depth].append(own.layer.name)
    found.facts |= {f"Layer {depth}": ", ".join(dict.fromkeys(names)) for depth, names in layers.items()}


def _try_scaling(found: Findings, target: Target, batch: Instances) -> None:
    with torch.no_grad():
        trials = [edge_noise(batch, 0, draw) < share for draw, share in enumerate(DELETED)]
        found.exact = all(
            agree(target.scale(batch, (~gone).float()), target.delete(batch, gone)) for gone in trials
        )
    found.facts["Scaling"] = (
        f"A weight of 0 on an edge {'equals' if found.exact else 'only approximates'} deletion."
    )


def _find_embeddings(found: Findings, target: Target, batch: Instances) -> None:
    with torch.no_grad():
        width = target.embed(batch).states.size(1)
    own = target.level == "node" or target.meaning.tags or target.readout is not None
    places = ["the layers' outputs"] * ("Layer 0" in found.facts or not own) + ["the model's output"] * own
    place = f"the output of {target.embeddings}" if target.embeddings else " and ".join(places)
    found.facts["Embeddings"] = f"{width} columns for each node, from {place}."
