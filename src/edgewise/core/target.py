"""The model being explained. Everything that runs it goes through here."""

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from edgewise.core.adjacency import Adjacency
from edgewise.core.callables import as_module
from edgewise.core.calling import Caller
from edgewise.core.checks import check_choice, check_integer
from edgewise.core.embeddings import Embedded, MessageTap, Tap
from edgewise.core.errors import InputError, ModelError
from edgewise.core.fields import Fields, Reach
from edgewise.core.graphs import Graphs, WholeGraphs, as_list, as_one, flatten
from edgewise.core.guard import shuffled_copies
from edgewise.core.instances import Instances, Source
from edgewise.core.mask_vetting import Wiring, check_masks
from edgewise.core.masking import Baseline, Replacing, Scaling
from edgewise.core.messages import Layer
from edgewise.core.outputs import Picker, Returns
from edgewise.core.reach import Survey
from edgewise.core.recording import Recorder, Recording
from edgewise.core.runner import LINK_READOUTS, Readout, Runner
from edgewise.core.subjects import Links, Nodes, find_subjects
from edgewise.core.tasks import TASKS, Task
from edgewise.core.vetting import check_logits, check_tagging, settle_batching


class Target:
    """A trained model, and what its output means. The model is never changed.

    Args:
        model: Any module or function. Its parameters are filled by name from the graph (`x`, `edge_index`,
            `edge_attr`, `batch`, ...). One with a single parameter gets the `Data` itself.
        level: "graph", "node" or "link".
        task: "binary" (a logit per column), "multiclass" (logits or log-probabilities), "regression",
            "tagging" (logits for each node, explained as one prediction), or None to explain the embedding.
        readout: For a model that returns node embeddings. Of a graph: "mean", "sum", "max" or a function of
            (embeddings, batch). Of a link: "dot", "product", "concat" or a function of (embeddings, links).
        head: A module that turns embeddings into the task's output.
        output: The column to explain in a binary or regression task.
        embeddings: The name of the submodule whose output explainers take as node embeddings, where
            the default (the message-passing layers' outputs) does not suit.
        inputs: For parameters with unusual names, what fills each: the name of one of the graph's
            attributes, a function of the graph, or a constant.
        returns: The place or key of the tensor to explain, if the model returns several.
        batched: False calls the model on one graph at a time.
    """

    def __init__(
        self,
        model: Callable,
        *,
        level: str = "graph",
        task: str | None = None,
        readout: Readout | None = None,
        head: Callable[[Tensor], Tensor] | None = None,
        output: int = 0,
        embeddings: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        returns: Returns = None,
        batched: bool = True,
    ) -> None:
        self.model = as_module(model)
        if not (head is None or callable(head)):
            raise InputError("The head must be a module or a function.")
        check_choice("level", level, ("graph", "node", "link"))
        check_choice("task", task, TASKS)
        check_choice("batched", batched, (False, True))
        check_integer("output", output)
        if readout is not None and level == "node":
            raise InputError("A readout pools a whole graph. Leave it out at level='node'.")
        if task == "tagging" and (level != "graph" or readout is not None):
            raise InputError("Tagging explains all of a graph's nodes at once. Leave out level and readout.")
        if not callable(readout):
            check_choice(
                "readout", readout, (*(LINK_READOUTS if level == "link" else ("mean", "sum", "max")), None)
            )
        if output and task not in ("binary", "regression"):
            raise InputError("output picks a column of a binary or regression task. Leave it out here.")
        if head is not None and task is None:
            raise InputError("A head needs a task: 'binary', 'multiclass' or 'regression'.")
        place = embeddings
        if isinstance(embeddings, str) and isinstance(model, torch.nn.Module):  # it may include a wrapper
            prefix = next((name for name, own in model.named_modules() if own is self.model), "")
            place = embeddings.removeprefix(f"{prefix}.")
        if place is not None:
            check_choice("embeddings", place, [name for name, _ in self.model.named_modules() if name])
        self.level = level
        self.task = task
        self.readout = readout
        self.head = head
        self.output = int(output)
        self.embeddings = embeddings
        self.meaning = Task(task, self.output)
        caller = Caller(self.model, inputs)
        self.runner = Runner(caller, Picker(returns), level, readout, head, self.meaning, place, not batched)
        self._vetted = 0  # on how many instances with edges
        self._wiring = Wiring()
        self._surveys: WeakKeyDictionary[Adjacency, dict[object, Survey]] = WeakKeyDictionary()

    def __repr__(self) -> str:
        return f"Target({self.runner.call.name}, level={self.level!r}, task={self.task!r})"

    def __getstate__(self) -> dict:
        return {**vars(self), "_surveys": None}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, _surveys=WeakKeyDictionary())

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
        caller = Caller(other.model, self.runner.call.inputs)
        other.runner = replace(self.runner, call=caller, head=other.head, readout=other.readout)
        other._surveys = self._surveys
        return other

    def predict(self, graphs: Graphs, nodes: Nodes | None = None, links: Links | None = None) -> Tensor:
        """The positive class's probability, each class's probability, the value or the embedding."""
        outputs = [self.run(batch).cpu() for batch in self.source(graphs, nodes, links).batches("Predicting")]
        return self.meaning.prediction(torch.cat(outputs)) if outputs else torch.empty(0)

    def source(
        self,
        graphs: Graphs,
        nodes: Nodes | None = None,
        links: Links | None = None,
        fit_seed: int | None = None,
    ) -> Source:
        """The instances to explain or, given a seed, to fit on. This is the one place where levels differ."""
        for level, given in (("node", nodes), ("link", links)):
            if given is not None and level != self.level:
                raise InputError(
                    f"{level}s are for a Target with level={level!r}. This one has {self.level!r}."
                )
        source: Source
        if self.level == "graph":
            source = WholeGraphs(as_list(graphs), self.device)
            check_tagging(self.meaning, source)
        else:
            fields = self._fields(graphs, nodes if self.level == "node" else links)
            source = fields if fit_seed is None else fields.to_fit_on(fit_seed)
        if self._vetted < 2 and len(source):
            linked = source.with_edges()
            sample = linked[:: len(linked) // 4 + 1] if len(linked) else torch.arange(1)
            if not len(linked) or len(sample) > self._vetted:
                check_logits(self.meaning, partial(self.run, source.take(sample[:1])))
                settle_batching(source, sample, self.runner)
                self._vetted = min(len(linked), len(sample))
        return source

    def run(self, instances: Instances) -> Tensor:
        """The output on the intact instances, [instances, columns]."""
        return self.runner.output(instances)

    def delete(self, instances: Instances, edges: Tensor) -> Tensor:
        """The output once the marked edges have left the input."""
        return self.probe(instances, edges).output

    def probe(self, instances: Instances, edges: Tensor) -> Embedded:
        """A deletion, for those who also need what the head was given."""
        with torch.no_grad():
            return self.runner.forward(instances, instances.without(edges))

    def check_decoding(self) -> None:
        if self.meaning.tags:
            raise ModelError(
                "The method follows a graph's one embedding through the head, and tagging has one for each "
                "node. Use GraphMask or Occlusion, or explain single nodes with level='node'."
            )

    def decode(self, encoded: Tensor) -> Tensor:
        """The output if the head were given these rows, finite or not. Differentiable."""
        return self.runner.decode(encoded)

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
        return self.runner.forward(instances, editor=self._scaling(instances, weights)).output

    def replace(
        self, instances: Instances, gates: Tensor, baselines: Sequence[Baseline], weighted: bool = False
    ) -> Tensor:
        """The output with each layer's messages mixed with its baseline by `gates`, [layers, edges]."""
        editor = Replacing(instances.widen(gates, 1), baselines, weighted, self._wired(instances).foreign)
        return self.runner.forward(instances, editor=editor).output

    def embed(self, instances: Instances, weights: Tensor | None = None) -> Embedded:
        """Node states, embedding and output from one pass, with messages scaled if `weights` are given."""
        editor = None if weights is None else self._scaling(instances, weights)
        return self.runner.forward(instances, editor=editor, tapping=Tap)

    def observe(self, instances: Instances) -> Embedded:
        """One pass, with the states that messages are made from, unless the user named others."""
        with torch.no_grad():
            return self.runner.forward(instances, tapping=Tap if self.embeddings else MessageTap)

    def layers(self, instances: Instances) -> list[Layer]:
        """The rounds of messages that `replace` needs a gate and a baseline for."""
        return [found.layer for found in self.record(instances).rounds]

    def record(self, instances: Instances) -> Recording:
        """One pass, with every message that can reach the output."""
        recorder = Recorder(instances, self._wired(instances).foreign)
        return recorder.finish(self.runner.output(instances, editor=recorder))

    def _fields(self, graphs: Graphs, chosen: Nodes | Links | None) -> Fields:
        graph = as_one(graphs)
        (flat,), form = flatten([graph])
        if not flat.num_nodes:
            raise InputError("The graph has no nodes. Give it x, or set num_nodes.")
        found = find_subjects(graph, flat, form.schema(0), self.level, chosen)
        adjacency = Adjacency.of(flat)
        fields = Fields(
            flat, adjacency, found.centres, Reach(0), self.device, form, found.kind, found.per_link
        )
        survey = self._surveys.setdefault(adjacency, {}).setdefault(found.kind, Survey(adjacency.node_count))
        return replace(fields, reach=survey.reach_for(fields, self.runner))

    def _scaling(self, instances: Instances, weights: Tensor) -> Scaling:
        dtype = next(self.model.parameters(), weights).dtype
        return self._wired(instances).scaling(instances.widen(weights.to(dtype), 1))

    def _wired(self, instances: Instances) -> Wiring:
        """A mask is no explanation if edges get round it."""
        if self._wiring.needs_check(instances):
            dtype = next(self.model.parameters(), torch.empty(0)).dtype
            self._wiring = check_masks(self.runner, instances, dtype)
        return self._wiring


def check_target(target: object) -> None:
    if not isinstance(target, Target):
        raise InputError(
            f"Expected a Target, not a {type(target).__name__}. Wrap the model: Target(model, ...)."
        )
