"""How large a study is, and what else an experiment is given."""

from dataclasses import dataclass, field

from edgewise.experiments.journal import Journal
from edgewise.explainers.base import Explainer


@dataclass(frozen=True)
class Scale:
    width: int  # of the encoders
    zinc: int  # molecules that the encoder and the explainers are pre-trained on
    context_epochs: int
    grace_epochs: int
    ppi_nodes: int  # that the explainers are pre-trained on
    largest_field: int | None  # in edges, of the PPI nodes that are used
    whole_hiv: bool
    target_epochs: int  # of heads, and of the supervised GINs
    scored: int | None  # instances for each task and protocol
    trial: int  # instances that a candidate's settings are pre-trained on, for one epoch
    varied: int | None  # the same, for each variant of the ablations and sweeps
    epochs: int | None  # of each explainer's every stage, or else its default
    rule_molecules: int
    repeats: int  # seeds of the ground-truth table
    with_ground_truth: int | None = None  # graphs that it scores


SCALES = {
    "quick": Scale(
        width=32,
        zinc=1_000,
        context_epochs=1,
        grace_epochs=1,
        ppi_nodes=200,
        largest_field=100,
        whole_hiv=False,
        target_epochs=10,
        scored=16,
        trial=128,
        varied=250,
        epochs=1,
        rule_molecules=600,
        repeats=2,
        with_ground_truth=50,
    ),
    "cpu": Scale(
        width=300,
        zinc=50_000,
        context_epochs=3,
        grace_epochs=5,
        ppi_nodes=5_000,
        largest_field=1_000,
        whole_hiv=False,
        target_epochs=100,
        scored=120,
        trial=6_400,
        varied=12_500,
        epochs=None,
        rule_molecules=8_000,
        repeats=10,
    ),
    "paper": Scale(
        width=600,
        zinc=2_000_000,
        context_epochs=100,
        grace_epochs=200,
        ppi_nodes=56_944,
        largest_field=None,
        whole_hiv=True,
        target_epochs=100,
        scored=None,
        trial=100_000,
        varied=None,
        epochs=None,
        rule_molecules=50_000,
        repeats=10,
    ),
}


@dataclass(frozen=True)
class Study:
    scale: Scale
    journal: Journal
    seeds: int | None = None  # or else the experiment's own number
    guests: dict[str, type[Explainer]] = field(default_factory=dict)  # the user's explainers, by name
