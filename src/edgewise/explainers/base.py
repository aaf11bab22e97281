"""What every explainer shares."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from edgewise.core import storage
from edgewise.core.checks import check_integer
from edgewise.core.edges import starts
from edgewise.core.errors import InputError, ModelError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.subjects import Links, Nodes
from edgewise.core.target import Target, check_target
from edgewise.learning.selection import HELD_OUT

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class NoSettings:
    pass


class Explainer(ABC):
    """A method bound to a target. A subclass scores a batch of instances, whatever their level."""

    Settings: ClassVar[type] = NoSettings
    NEEDS: ClassVar[tuple[str, ...]] = ()  # of "scale", "replace", "embed" and "decode". All may delete.

    def __init__(self, target: Target, seed: int = 0, **settings: Any) -> None:
        self._check_target(target)
        check_integer("seed", seed)
        known = [field.name for field in fields(self.Settings)]
        if unknown := [name for name in settings if name not in known]:
            offer = f"Its settings are {', '.join(known)}." if known else "It takes only a seed."
            raise InputError(f"{type(self).__name__} has no setting {unknown[0]!r}. {offer}")
        self.target = target
        self.seed = int(seed)
        # NumPy's numbers, as from a sweep, could not be saved.
        self.settings = self.Settings(
            **{
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in settings.items()
            }
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.target!r}, seed={self.seed})"

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def score(self, instances: Instances) -> Tensor:
        """One score for each covered edge. There is at least one."""

    def fit(
        self,
        graphs: Graphs,
        epochs: int | None = None,
        *,
        nodes: Nodes | None = None,
        links: Links | None = None,
        checkpoint: PathLike | None = None,
        held_out: float = HELD_OUT,
    ) -> Self:
        """Learn from graphs, if the method has anything to learn, and return the explainer."""
        return self

    def explain(
        self, graphs: Graphs, nodes: Nodes | None = None, links: Links | None = None
    ) -> list[Explanation]:
        """One explanation per graph, node or link, in input order.

        By default the nodes are all of them, and the links those of `edge_label_index`, or else all edges.
        """
        self._check_fitted()
        explanations = []
        for batch in self.target.source(graphs, nodes, links).batches("Explaining"):
            with torch.no_grad():
                explanations += self._explain(batch)
        return explanations

    def with_target(self, target: Target) -> Self:
        """This explainer for another target, with no training. The original is unchanged."""
        self._check_target(target)
        other = copy.copy(self)
        other.target = target
        return other

    def save(self, path: PathLike) -> None:
        """Write one file, which `edgewise.load` opens. It holds no part of the model."""
        storage.write(Path(path), "explainer", *self._record())

    def _explain(self, batch: Instances) -> list[Explanation]:
        return split(batch, self.score(batch) if len(batch.covered) else torch.empty(0), {}, {})

    def _check_target(self, target: Target) -> None:
        check_target(target)
        if "decode" in self.NEEDS:
            target.check_decoding()

    def _check_fitted(self) -> None:
        return

    def _record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        facts, tensors = self._state()
        return facts | {
            "method": type(self).__name__,
            "seed": self.seed,
            "settings": asdict(self.settings),
        }, tensors

    def _state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return {"fingerprint": self.target.fingerprint()}, {}

    def _restore(self, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        """Take back what `_state` gave."""
        return


def check_scores(batch: Instances, scores: Tensor) -> None:
    if scores.shape != batch.covered.shape or not scores.isfinite().all():
        raise ModelError("The explainer did not give every edge a finite score. Check the features for NaN.")


def split(
    batch: Instances, scores: Tensor, bits: Mapping[str, Tensor], figures: Mapping[str, Tensor]
) -> list[Explanation]:
    """`bits` have a column for each covered edge, and `figures` a value for each instance."""
    check_scores(batch, scores)
    counts, listed = batch.edge_counts.tolist(), {name: values.tolist() for name, values in figures.items()}
    tensors = {
        "edge_index": batch.node_ids[batch.edge_index],
        "scores": scores,
        "edge_ids": batch.edge_ids,
        **bits,
    }
    if batch.kinds is not None:  # an explanation by itself could not tell which repeated edges are a pair
        tensors["units"] = (
            batch.units - starts(batch.unit_owners.bincount(minlength=len(batch)))[batch.owners]
        )
    copies: Any = torch.split_with_sizes_copy  # torch's stubs say that it returns nothing
    pieces = {name: copies(whole.cpu(), counts, -1) for name, whole in tensors.items()}
    centres = [[]] * len(batch) if batch.centres is None else batch.node_ids[batch.centres].T.tolist()
    return [
        Explanation._adopt(
            **{name: own[row] for name, own in pieces.items()},
            diagnostics={name: own[row] for name, own in listed.items()},
            centres=tuple(centres[row]),
            subject_type=batch.source.subject_type,
            schema=batch.source.schema(index),
            node_count=batch.source.node_count(index),
            directed=batch.directed,
        )
        for row, index in enumerate(batch.indices.tolist())
    ]
