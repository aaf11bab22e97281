"""One pass of the model, its readout and its head over a batch of instances."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from edgewise.core.callables import modules_in
from edgewise.core.calling import Caller
from edgewise.core.embeddings import Embedded, Tap
from edgewise.core.errors import ModelError
from edgewise.core.guard import untouched
from edgewise.core.instances import Instances, Source
from edgewise.core.messages import MessageEditor
from edgewise.core.numbering import Numbering
from edgewise.core.outputs import Picker, check_rows, describe
from edgewise.core.tasks import Task, pad_tags
from edgewise.core.views import View, views

Readout = str | Callable[[Any, Any], Tensor]
LINK_READOUTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "dot": lambda senders, receivers: (senders * receivers).sum(1, keepdim=True),
    "product": torch.mul,
    "concat": lambda senders, receivers: torch.cat([senders, receivers], dim=1),
}


@dataclass
class Runner:
    call: Caller
    pick: Picker
    level: str
    readout: Readout | None
    head: Callable[[Tensor], Tensor] | None
    meaning: Task
    embeddings: str | None
    alone: bool  # the model is called on one graph at a time

    @cached_property
    def head_modules(self) -> list[nn.Module]:
        return list(modules_in(self.head).values())

    @cached_property
    def modules(self) -> list[nn.Module]:
        return [self.call.model, *modules_in(self.readout).values()]

    def is_alone(self, source: Source) -> bool:
        return self.alone or source.alone or self.call.needs_matrix(source.form)

    def output(
        self, instances: Instances, graph: Data | None = None, editor: MessageEditor | None = None
    ) -> Tensor:
        with torch.no_grad():
            return self.forward(instances, graph, editor).output

    def forward(
        self,
        instances: Instances,
        graph: Data | None = None,
        editor: MessageEditor | None = None,
        tapping: type[Tap] | None = None,
    ) -> Embedded:
        """`graph` is the batch's, with other edges."""
        shown = views(instances, instances.graph if graph is None else graph, self.is_alone(instances.source))
        states, encodings, pooled = zip(*(self._call(view, editor, tapping) for view in shown), strict=True)
        embedding = encoded = _joined(encodings)
        output = self.decode(encoded)
        self.meaning.check(output)
        if self.meaning.tags:
            output = pad_tags(output, instances.graph.batch, instances.source.most_nodes)
            embedding = scatter(encoded, instances.graph.batch, reduce="mean")
        if tapping is None:
            return Embedded(states[0], embedding, output, encoded)
        # With no head, or one that only undoes a sigmoid, the embedding lies further in than the prediction.
        end_to_end = not isinstance(self.head, nn.Module) and output.shape == embedding.shape
        if end_to_end and self.meaning.kind is not None and (self.readout is None or self.level == "link"):
            if instances.centres is not None:
                embedding = instances.at_centres(_joined(states))
            elif all(own is not None for own in pooled):
                embedding = _joined(pooled)
        return Embedded(_joined(states), embedding, output, encoded)

    def count_hops(self, instances: Instances) -> int:
        """That PyG's layers announce, whatever their edges."""
        numbering = Numbering(
            self.call.model, next(views(instances, instances.graph, self.is_alone(instances.source)))
        )
        with untouched(*self.modules), torch.no_grad(), numbering.attached():
            self.call(numbering.view.shown.graph)
        return numbering.depth + 1

    def decode(self, embedding: Tensor) -> Tensor:
        if self.head is None:
            return embedding
        try:
            with untouched(*self.head_modules):
                output = self.head(embedding.clone())
        except RuntimeError as error:
            raise ModelError(
                f"The head failed on embeddings of width {embedding.size(1)}: {error}. "
                "Check that it belongs to this encoder, and is on the same device."
            ) from error
        return check_rows(output, len(embedding), "instance", "The head")

    def _call(self, view: View, editor: MessageEditor | None, tapping: type[Tap] | None) -> tuple[Any, ...]:
        """Node states, a row for each instance, and the graph embeddings that were seen on the way."""
        with untouched(*self.modules):
            with ExitStack() as listeners:
                if editor is not None or tapping is not None:
                    numbering = Numbering(self.call.model, view)
                    listeners.enter_context(numbering.attached())
                if editor is not None:
                    listeners.enter_context(editor.attached(numbering))
                if tapping is not None:
                    tap = tapping(numbering, self.embeddings)
                    listeners.enter_context(tap.attached())
                returned = self.pick.named(self.call(view.shown.graph))
            if self.meaning.tags:
                nodes: Any = self.pick.tensor(returned, view.flat.num_nodes, "node")
                encoded = nodes
            elif self.readout is None and self.level != "node":
                nodes, encoded = None, self.pick.tensor(returned, view.count, self.level)
            else:
                encoded = self._read_out(nodes := self._node_rows(returned, view), view)
        if tapping is None:
            return nodes, encoded, None
        own = numbering.spread(nodes) if isinstance(nodes, dict) else nodes
        return tap.node_states(own), encoded, tap.pooled

    def _node_rows(self, returned: Any, view: View) -> Tensor | dict[str, Tensor]:
        rows, kind = view.shown.rows, view.subject_type
        if not rows:
            return self.pick.tensor(returned, view.flat.num_nodes, "node")
        needed = [] if kind is None else [kind] if isinstance(kind, str) else [kind[0], kind[-1]]
        if not (isinstance(returned, Mapping) and returned.keys() & rows.keys()) and len(set(needed)) == 1:
            return {needed[0]: self.pick.tensor(returned, len(rows[needed[0]]), "node")}
        found = (
            {n: returned[n] for n in rows if returned.get(n) is not None}
            if isinstance(returned, Mapping)
            else {}
        )
        if not found or not found.keys() >= set(needed):
            raise ModelError(
                f"The model returned {describe(returned)}. Expected a dict with a row per node for "
                f"{needed or 'each node type'}."
            )
        wanted = found if self.level != "node" else {needed[0]: found[needed[0]]}
        return {name: check_rows(own, len(rows[name]), "node", "The model") for name, own in wanted.items()}

    def _read_out(self, nodes: Any, view: View) -> Tensor:
        """From node embeddings to a row per instance."""
        kind, centres, batch = view.subject_type, view.centres, view.flat.batch
        try:
            if callable(self.readout):
                batches = {name: batch[view.shown.rows[name]] for name in nodes} if view.shown.rows else batch
                pooled = self.readout(nodes, batches if centres is None else centres.clone())
                return check_rows(pooled, view.count, self.level, "The readout")
            if centres is None:
                if isinstance(nodes, dict):
                    nodes, batch = (
                        torch.cat([*nodes.values()]),
                        batch[torch.cat([view.shown.rows[n] for n in nodes])],
                    )
                return scatter(nodes, batch, 0, view.count, self.readout)
            if self.readout is None:
                return (nodes if kind is None else nodes[kind])[centres[0]]
            senders, receivers = (nodes, nodes) if kind is None else (nodes[kind[0]], nodes[kind[-1]])
            return LINK_READOUTS[self.readout](senders[centres[0]], receivers[centres[1]])
        except (RuntimeError, TypeError, KeyError, IndexError) as error:
            raise ModelError(
                f"The readout failed on {describe(nodes)}: {error!r}. A function gets those, and "
                + ("the batch." if centres is None else "the links as [2, links].")
            ) from error


def _joined(parts: tuple[Tensor, ...]) -> Tensor:
    if len({part.size(1) for part in parts}) > 1:
        raise ModelError(
            "The model's output has more columns for some graphs than for others. If it returns a value for "
            "each node, pass a readout or level='node'."
        )
    return parts[0] if len(parts) == 1 else torch.cat(parts)
