"""EdgeEffects: learn what deleting an edge does to the embedding, and plan deletions through any head."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core.checks import check_integer, check_number, check_ratio
from edgewise.core.edges import rank_within
from edgewise.core.errors import ModelError
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.numbers import seeded
from edgewise.core.readouts import describe_readout, same_readout
from edgewise.core.subjects import Links, Nodes
from edgewise.explainers.forecasts import Forecast, Space, make_plan, rank_plan_first
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.rehearsal import rehearse
from edgewise.learning.effects import EDGE_KEYS, NODE_KEYS, EffectNetwork
from edgewise.learning.inputs import layout_of
from edgewise.learning.loop import Schedule

TUNING_RATE = 0.3  # of the learning rate
WIDEST_FEATURES = 64  # wider ones, such as bags of words, would be learned by heart
SIZING_DRAWS = 4  # deletions per sampled instance, from which the spread of effects is taken


@dataclass(frozen=True)
class Settings:
    ratio: float = 0.1
    deletions: int = 4
    width: int = 96
    batch_size: int = 32
    learning_rate: float = 8e-3

    def __post_init__(self) -> None:
        check_ratio(self.ratio)
        check_number("learning_rate", self.learning_rate)
        for name in ("deletions", "width", "batch_size"):
            check_integer(name, getattr(self, name), 1)


class EdgeEffects(LearnedExplainer):
    """Predicts δ(e | S) = z(G without S) − z(G without S and e), for all edges e at once.

    The embedding z belongs to the encoder, so `fit` needs neither labels nor a head. To explain, the best
    `ratio` of the edges are chosen greedily, by passing predicted embeddings through the real head. Scores
    rank that plan first, and the other edges by the most that they were predicted to add at any step.
    """

    Settings = Settings
    NEEDS = ("decode",)
    FIT_STEPS, FINETUNE_STEPS = 600, 100
    _network: EffectNetwork

    def score(self, instances: Instances) -> Tensor:
        plan = make_plan(self.forecast(instances), self.settings.ratio)
        return rank_plan_first(plan.gains, plan.turns, instances.unit_owners)[instances.units]

    def predict_effects(
        self, graphs: Graphs, nodes: Nodes | None = None, links: Links | None = None
    ) -> list[Tensor]:
        """Estimates of the signed effects that `evidence` measures, for one run of the encoder."""
        self._check_fitted()
        estimates: list[Tensor] = []
        for batch in self.target.source(graphs, nodes, links).batches("Predicting effects"):
            with torch.no_grad():
                effects = self._predict_effects(batch) if len(batch.covered) else torch.empty(0)
            estimates += effects.cpu().split(batch.edge_counts.tolist())
        return estimates

    def forecast(self, instances: Instances) -> Forecast:
        return Forecast.of(self.target, self._network, self._space, instances)

    @property
    def _space(self) -> Space:
        return Space(self._shape["readout"] == "mean", self._shape["squashed"])

    def _predict_effects(self, batch: Instances) -> Tensor:
        forecast, owners = self.forecast(batch), batch.unit_owners
        after = forecast.outputs(forecast.start[owners] - forecast.moves(torch.zeros_like(owners).bool()))
        return self.target.meaning.signed_effect(forecast.reference[owners], after)[batch.units]

    def _unranked(self, instances: Instances) -> Tensor:
        return self._predict_effects(instances)

    def _check_fitted(self) -> None:
        super()._check_fitted()
        known = self._shape["readout"]
        if not same_readout(self.target, known):
            fitted = repr(known) if isinstance(known, str | None) else "a function that pools otherwise"
            raise ModelError(
                f"This EdgeEffects was fitted with readout {fitted}, and the target has "
                f"{self.target.readout!r}. Use the same readout, or fit again."
            )

    def _build(self, **shape: Any) -> EffectNetwork:
        return EffectNetwork(
            self.settings.width, shape["states"], shape["embedding"], shape["nodes"], shape["edges"]
        )

    def _prepare(self, sample: Instances) -> None:
        intact = self.target.observe(sample)
        undone = self.target.readout is None and not isinstance(self.target.head, nn.Module | None)
        features = layout_of(sample.graph, NODE_KEYS)
        narrow = all(columns <= WIDEST_FEATURES for columns, _ in features.values())
        self._start(
            readout=describe_readout(self.target, sample),
            squashed=undone and bool(((intact.encoded >= 0) & (intact.encoded <= 1)).all()),
            states=intact.states.size(1),
            embedding=intact.encoded.size(1),
            nodes=features if narrow or not intact.states.any() else {},
            edges=layout_of(sample.graph, EDGE_KEYS),
        )
        network, space, owners = self._network, self._space, sample.unit_owners
        start, factors = space.enter(intact.encoded), space.factors(sample.graph.batch.bincount())
        with seeded(self.seed, self.target.device):
            ranks = rank_within(owners, torch.rand(len(owners), device=owners.device))[sample.units]
            after = [self.target.probe(sample, ranks == draw).encoded for draw in range(SIZING_DRAWS)]
            network.spread.adapt(torch.cat([(start - space.enter(z)) * factors for z in after]), False)
            network.states.adapt(intact.states, standardise=True)
            network.embedding.adapt(start, standardise=True)
        network.node_features.adapt(sample.graph)
        network.edge_features.adapt(sample.graph)

    def _schedule(self, epochs: int, tuning: bool) -> Schedule:
        rate = self.settings.learning_rate * (TUNING_RATE if tuning else 1)
        return Schedule(epochs, self.settings.batch_size, rate, self.seed, brief=True)

    def _loss(self, batch: Instances, tuning: bool) -> dict[str, Tensor]:
        return rehearse(self.forecast(batch), batch, self.settings.deletions, tuning)
