"""What both language experiments are given, and how they train and mask a model."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint as recomputed
from torch_geometric.data import Batch, Data

from edgewise.analyses.dropping import dropping
from edgewise.analyses.kappa import fleiss_kappa
from edgewise.analyses.kept import kept_edges
from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.target import Target
from edgewise.experiments.journal import Journal
from edgewise.explainers.graphmask import GraphMask
from edgewise.learning.loop import Schedule, train
from edgewise.nlp.vocabulary import Vocabulary, word_vectors

Item = TypeVar("Item")
Score = Callable[[Tensor], float]


@dataclass(frozen=True)
class Job:
    scale: str
    journal: Journal
    seeds: int | None = None  # of GraphMask, on one model
    data: Path | None = None
    encoder: str | None = None
    show: Sequence[str] = ()

    def reading(self, files: Iterable[Path], settings: dict[str, Any]) -> "Job":
        """Steps that were finished on other data, settings or word vectors are not taken up."""
        digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
        conditions = {**self.journal.conditions, "files": digests, "encoder": self.encoder, **settings}
        return replace(self, journal=Journal(self.journal.folder, conditions))

    def shown(self, default: Sequence[Item], read: Callable[[Path], Sequence[Item]]) -> list[Item]:
        """Each of `show` is N, for the Nth item of the test file, or FILE:N."""
        items = []
        for address in self.show:
            name, _, number = address.rpartition(":")
            among = read(Path(name)) if name and number.isdecimal() else default
            if not (number.isdecimal() and 1 <= int(number) <= len(among)):
                raise InputError(f"--show {address} must be N or FILE:N, with N from 1 to {len(among)}.")
            items.append(among[int(number) - 1])
        return items

    def vectors(self, words: Vocabulary) -> Tensor | None:
        return None if self.encoder is None else word_vectors(words.entries, self.encoder)


def fit_model(
    job: Job, name: str, target: Target, graphs: list[Data], schedule: Schedule, validate: Callable[[], float]
) -> None:
    """On the classes in `y`, keeping the epoch with the best score."""
    model, source = target.model, target.source(graphs)

    def losses(rows: Tensor) -> Tensor:
        batch = Batch.from_data_list([graphs[row] for row in rows.tolist()]).to(target.device)
        return cross_entropy(model(**target.runner.call.fill(batch)), batch.y, reduction="none")

    def loss(rows: Tensor) -> dict[str, Tensor]:
        """Large graphs go in chunks, which the backward pass runs again, so that one is in memory at once."""
        *earlier, last = (rows[places] for places in source.split(rows))
        # Dropout is drawn alike the second time only on the device that the argument is on.
        parts = [recomputed(losses, own.to(target.device), use_reentrant=False) for own in earlier]
        return {"loss": torch.cat([*parts, losses(last)]).mean()}

    work = partial(
        train,
        model,
        torch.arange(len(graphs)),
        loss,
        schedule,
        f"Training {name}",
        validate=lambda: -validate(),
        checkpoint=job.journal.path([name, "checkpoint"]),
    )
    job.journal.weights([name], model, work)


def without_edges(graphs: Iterable[Data]) -> list[Data]:
    return [graph.edge_subgraph(torch.arange(0)) for graph in graphs]


def fit_masks(
    job: Job, name: str, target: Target, graphs: list[Data], seeds: int, epochs: int | None, **settings: Any
) -> list[GraphMask]:
    def fit(step: list, seed: int) -> GraphMask:
        checkpoint = job.journal.path([*step, "checkpoint"])
        return GraphMask(target, seed, **settings).fit(graphs, epochs, checkpoint=checkpoint)

    steps = [[name, "GraphMask", f"seed {seed}"] for seed in range(job.seeds or seeds)]
    return [job.journal.explainer(step, target, partial(fit, step, seed)) for seed, step in enumerate(steps)]


def judge_masks(
    name: str, masks: list[GraphMask], graphs: list[Data], score: Score
) -> tuple[dict[str, Any], list[list[Explanation]]]:
    """The model's row, with means over the seeds, and each seed's explanations."""
    runs = [mask.explain(graphs) for mask in masks]
    found = [dropping(mask, graphs, score=score, shares=()) for mask in masks]
    seeds = [{"masked_score": own.masked, "retained": own.kept, "random_score": own.random} for own in found]
    kappa = fleiss_kappa(runs) if len(runs) > 1 else math.nan
    return {
        "model": name,
        "score": score(masks[0].target.predict(graphs)),
        **{key: fmean(own[key] for own in seeds) for key in seeds[0]},
        "kappa": None if math.isnan(kappa) else kappa,  # JSON has no NaN
        "seeds": seeds,
        "settings": asdict(masks[0].settings),
    }, runs


def count_kept(runs: list[list[Explanation]], groups: Sequence) -> dict[str, dict[str, list[int]]]:
    """For each group, the messages kept and sent in each layer, over all seeds."""
    found = kept_edges([own for run in runs for own in run], [*groups] * len(runs))
    rows = zip(found.groups, found.kept.tolist(), found.sent.tolist(), strict=True)
    return {group: {"kept": kept, "sent": sent} for group, kept, sent in rows}
