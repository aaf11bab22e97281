"""The model being explained. Everything that runs it goes through here."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from edgewise.core.calling import call
from edgewise.core.checks import check_choice, check_integer
from edgewise.core.embeddings import Embedded, MessageTap, Tap
from edgewise.core.errors import InputError, ModelError
from edgewise.core.fields import Adjacency, NodeFields, Nodes, Reach, as_nodes
from edgewise.core.graphs import Graphs, WholeGraphs, as_list, as_one
from edgewise.core.guard import shuffled_copies, untouched
from edgewise.core.instances import Instances, Source
from edgewise.core.masking import Baseline, Replacing, Scaling
from edgewise.core.messages import Layer, MessageEditor, counting_rounds
from edgewise.core.reach import find_reach
from edgewise.core.recording import Recorder, Recording
from edgewise.core.tasks import TASKS, Task
from edgewise.core.vetting import check_independent, check_logits, check_rows, check_scaling

Readout = str | Callable[[Tensor, Tensor], Tensor]


class Target:
    """A trained model, and what its output means. The model is never changed.

    Args:
        model: Any module. Its `forward` parameters are filled by name from the graph (`x`, `edge_index`,
            `edge_attr`, `batch`, ...). A `forward` with one parameter gets the `Data` itself.
        level: "graph" or "node".
        task: "binary" (a logit per column), "multiclass" (logits or log-probabilities), "regression",
            or None to explain the embedding.
        readout: "mean", "sum", "max" or a callable of (node embeddings, batch), for a model that
            returns node embeddings.
        head: A module that turns embeddings into the task's output.
        output: The column to explain in a binary or regression task.
        embeddings: The name of the submodule whose output explainers take as node embeddings, where
            the default (the message-passing layers' outputs) does not suit.
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        level: str = "graph",
        task: str | None = None,
        readout: Readout | None = None,
        head: Callable[[Tensor], Tensor] | None = None,
        output: int = 0,
        embeddings: str | None = None,
    ) -> None:
        if not isinstance(model, nn.Module) or not (head is None or callable(head)):
            raise InputError("The model must be a torch.nn.Module, and the head a module or a function.")
        check_choice("level", level, ("graph", "node"))
        check_choice("task", task, TASKS)
        check_integer("output", output)
        if not callable(readout):
            check_choice("readout", readout, ("mean", "sum", "max", None))
        if readout is not None and level == "node":
            raise InputError("A readout pools a whole graph. Leave it out at level='node'.")
        if output and task not in ("binary", "regression"):
            raise InputError("output picks a column of a binary or regression task. Leave it out here.")
        if head is not None and task is None:
            raise InputError("A head needs a task: 'binary', 'multiclass' or 'regression'.")
        if embeddings is not None:
            check_choice("embeddings", embeddings, [name for name, _ in model.named_modules() if name])
        self.model = model
        self.level = level
        self.task = task
        self.readout = readout
        self.head = head
        self.output = int(output)
        self.embeddings = embeddings
        self.meaning = Task(task, self.output)
        self._vetted: set[str] = set()
        self._reaches: WeakKeyDictionary[Adjacency, Reach] = WeakKeyDictionary()

    def __repr__(self) -> str:
        return f"Target({type(self.model).__name__}, level={self.level!r}, task={self.task!r})"

    def __getstate__(self) -> dict:
        return {**vars(self), "_reaches": None}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, _reaches=WeakKeyDictionary())

    @property
    def device(self) -> torch.device:
        return next(chain(self.model.parameters(), self.model.buffers()), torch.empty(0)).device

    def fingerprint(self) -> str:
        """A digest of the encoder's weights and of where embeddings are read. The head plays no part."""
        digest = hashlib.sha256(f"{self.level} {self.embeddings}".encode())
        for value in self.model.state_dict().values():
            if isinstance(value, Tensor):
                digest.update(value.to_dense().to("cpu", torch.float32).numpy().tobytes())
        return digest.hexdigest()

    def randomised(self, seed: int) -> "Target":
        """A target like this one, on copies of its modules whose weights are shuffled."""
        other = copy.copy(self)
        other.model, other.head, other.readout = shuffled_copies([self.model, self.head, self.readout], seed)
        other._reaches = self._reaches
        return other

    def predict(self, graphs: Graphs, nodes: Nodes | None = None) -> Tensor:
        """The positive class's probability, each class's probability, the value or the embedding."""
        outputs = [self.run(batch).cpu() for batch in self.source(graphs, nodes).batches("Predicting")]
        return self.meaning.prediction(torch.cat(outputs)) if outputs else torch.empty(0)

    def source(self, graphs: Graphs, nodes: Nodes | None = None) -> Source:
        """The instances to explain. This is the one place where levels differ."""
        source: Source
        if self.level == "graph":
            if nodes is not None:
                raise InputError("nodes are for a Target with level='node'. This one explains whole graphs.")
            source = WholeGraphs(as_list(graphs), self.device)
        else:
            source = self._fields(graphs, nodes)
        if "outputs" not in self._vetted and len(source.with_edges()):
            first = source.with_edges()[:1]
            check_logits(self.meaning, partial(self.run, source.take(first)))
            check_independent(source, first, self.run, self.delete)
            self._vetted.add("outputs")
        return source

    def run(self, instances: Instances) -> Tensor:
        """The output on the intact instances, [instances, columns]."""
        with torch.no_grad():
            return self._forward(instances).output

    def delete(self, instances: Instances, edges: Tensor) -> Tensor:
        """The output once the marked edges have left the input."""
        return self.probe(instances, edges).output

    def probe(self, instances: Instances, edges: Tensor) -> Embedded:
        """A deletion, for those who also need what the head was given."""
        with torch.no_grad():
            return self._forward(instances, instances.without(edges))

    def decode(self, encoded: Tensor) -> Tensor:
        """The output if the head were given these rows, finite or not. Differentiable."""
        with untouched(self.head if isinstance(self.head, nn.Module) else None):
            return encoded if self.head is None else self._apply_head(encoded)

    def delete_each(self, instances: Instances) -> Tensor:
        """The output without each unit in turn, [units, columns]."""
        return torch.cat(
            [
                self.delete(copies, instances.units[originals] == units[copies.owners])
                for units, copies, originals in instances.copies(instances.unit_owners)
            ]
        )

    def scale(self, instances: Instances, weights: Tensor) -> Tensor:
        """The output with every message multiplied by its edge's weight. Differentiable."""
        return self._forward(instances, editor=self._scaling(instances, weights)).output

    def replace(
        self, instances: Instances, gates: Tensor, baselines: Sequence[Baseline], weighted: bool = False
    ) -> Tensor:
        """The output with each layer's messages mixed with its baseline by `gates`, [layers, edges]."""
        editor = Replacing(
            self.model, instances.graph.edge_index, instances.widen(gates, 1), baselines, weighted
        )
        return self._forward(instances, editor=editor).output

    def embed(self, instances: Instances, weights: Tensor | None = None) -> Embedded:
        """Node states, embedding and output from one pass, with messages scaled if `weights` are given."""
        editor = None if weights is None else self._scaling(instances, weights)
        return self._forward(instances, editor=editor, tapping=Tap)

    def observe(self, instances: Instances) -> Embedded:
        """One pass, with the states that messages are made from, unless the user named others."""
        with torch.no_grad():
            return self._forward(instances, tapping=Tap if self.embeddings else MessageTap)

    def layers(self, instances: Instances) -> list[Layer]:
        """The rounds of messages that `replace` needs a gate and a baseline for."""
        return [found.layer for found in self.record(instances).rounds]

    def record(self, instances: Instances) -> Recording:
        """One pass, with every message that can reach the output."""
        if "scaling" not in self._vetted:  # a mask is no explanation if edges get round it
            self._scaling(instances, torch.ones_like(instances.covered, dtype=torch.float))
        recorder = Recorder(self.model, instances)
        with torch.no_grad():
            return recorder.finish(self._forward(instances, editor=recorder).output)

    def _fields(self, graphs: Graphs, nodes: Nodes | None) -> NodeFields:
        graph = as_one(graphs)
        chosen, adjacency = as_nodes(nodes, graph.num_nodes), Adjacency.of(graph)
        if adjacency not in self._reaches:
            self._reaches[adjacency] = find_reach(graph, adjacency, self.device, self.run, self._count_rounds)
        return NodeFields(graph, adjacency, chosen, self._reaches[adjacency], self.device)

    def _count_rounds(self, instances: Instances) -> int:
        with counting_rounds(self.model) as rounds:
            self.run(instances)
        return len(rounds)

    def _scaling(self, instances: Instances, weights: Tensor) -> Scaling:
        def editor(weights: Tensor) -> Scaling:
            dtype = next(self.model.parameters(), weights).dtype
            return Scaling(self.model, instances.graph.edge_index, instances.widen(weights.to(dtype), 1))

        if "scaling" not in self._vetted and len(weights):
            check_scaling(
                weights,
                lambda w: self._forward(instances, editor=editor(w)).output,
                partial(self.delete, instances),
            )
            self._vetted.add("scaling")
        return editor(weights)

    def _forward(
        self,
        instances: Instances,
        graph: Data | None = None,
        editor: MessageEditor | None = None,
        tapping: type[Tap] | None = None,
    ) -> Embedded:
        graph = instances.graph if graph is None else graph
        tap = tapping(self.model, self.embeddings, graph.num_nodes, len(instances)) if tapping else None
        parts = [part for part in (self.model, self.readout, self.head) if isinstance(part, nn.Module)]
        with ExitStack() as stack:
            stack.enter_context(untouched(*parts))
            for listener in (editor, tap):
                if listener is not None:
                    stack.enter_context(listener.attached())
            returned = call(self.model, graph)
            per_node = self.readout is not None or instances.centres is not None
            if per_node:
                returned = check_rows(returned, graph.num_nodes, "node", "The model")
            embedding = encoded = self._gather(returned, instances)
            output = embedding if self.head is None else self._apply_head(embedding)
        if editor is not None:
            editor.check_reached()
        self.meaning.check(output)
        if tap is None:
            return Embedded(returned, embedding, output, encoded)
        states = tap.node_states(returned if per_node else None)
        # With no head, or one that only undoes a sigmoid, the embedding lies further in than the prediction.
        end_to_end = not isinstance(self.head, nn.Module) and output.shape == embedding.shape
        if end_to_end and self.task is not None and self.readout is None:
            found = tap.pooled if instances.centres is None else states[instances.centres]
            embedding = embedding if found is None else found
        return Embedded(states, embedding, output, encoded)

    def _gather(self, returned: Tensor, instances: Instances) -> Tensor:
        """From what the model returned to a row per instance."""
        if instances.centres is not None:
            return returned[instances.centres]
        if callable(self.readout):
            return check_rows(
                self.readout(returned, instances.graph.batch), len(instances), "graph", "The readout"
            )
        if self.readout is not None:
            return scatter(returned, instances.graph.batch, 0, len(instances), self.readout)
        return check_rows(returned, len(instances), "graph", "The model")

    def _apply_head(self, embedding: Tensor) -> Tensor:
        assert self.head is not None
        try:
            output = self.head(embedding.clone())
        except RuntimeError as error:
            raise ModelError(
                f"The head failed on embeddings of width {embedding.size(1)}: {error}. "
                "Check that it belongs to this encoder, and is on the same device."
            ) from error
        return check_rows(output, len(embedding), "instance", "The head")


def check_target(target: object) -> None:
    if not isinstance(target, Target):
        raise InputError(
            f"Expected a Target, not a {type(target).__name__}. Wrap the model: Target(model, ...)."
        )
