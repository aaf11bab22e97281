"""Benchmarks, as named protocols. Each module has `run`, `table` and `figure`, and perhaps `page`."""

from typing import NamedTuple

SCALE_NAMES = ("quick", "cpu", "paper")


class Experiment(NamedTuple):
    module: str
    purpose: str
    arguments: tuple[str, ...] = ()
    takes_guests: bool = False

    @property
    def in_study(self) -> bool:
        """It has three scales, and resumes."""
        return self.module.startswith("study.")

    @property
    def of_language(self) -> bool:
        """It has those too, and takes the user's data."""
        return self.module.startswith("language.")


EXPERIMENTS = {
    "mutagenicity": Experiment(
        "mutagenicity", "EGIB's agreement with the known mutagenic groups, on GINs of four shapes."
    ),
    "faithfulness": Experiment(
        "faithfulness",
        "Fidelity, cost and ground-truth AUC of our explainers and PyG's, on molecules and Cora.",
    ),
    "speed": Experiment(
        "speed", "Throughput and peak memory of our explainers and PyG's, as graphs grow in number and size."
    ),
    "stars": Experiment(
        "stars", "GraphMask and its five baselines on the star task, beside the poster's Table 1."
    ),
    "gates": Experiment(
        "gates",
        "The messages that GraphMask keeps on Mutagenicity and Cora, beside random gates, and its cost.",
    ),
    "large": Experiment(
        "large", "Time and memory of Search on a graph of a million nodes and ten million edges."
    ),
    "targets": Experiment("study.targets", "The EGIB paper's models, beside heads on untrained encoders."),
    "embeddings": Experiment(
        "study.embeddings", "EGIB's Figure 1: graphs whose embeddings differ while their predictions agree."
    ),
    "fidelity-gin": Experiment(
        "study.fidelity",
        "EGIB's Figure 3 on four MoleculeNet tasks: fidelity against sparsity.",
        ("GIN",),
        True,
    ),
    "fidelity-gcn": Experiment(
        "study.fidelity", "The same on Hu et al.'s released GCN.", ("Released GCN",), True
    ),
    "fidelity-ppi": Experiment("study.fidelity", "The same on four PPI tasks.", ("PPI",), True),
    "ablations": Experiment("study.ablations", "EGIB's Tables 1 and 2: the method with parts taken away."),
    "sweeps": Experiment("study.sweeps", "EGIB's Figure 4: the weights of its three terms, on BACE."),
    "truth-ba2motifs": Experiment(
        "study.ground_truth",
        "EGIB's Table 3: agreement with BA-2motifs' known motifs.",
        ("BA-2motifs",),
        True,
    ),
    "truth-mutagenicity": Experiment(
        "study.ground_truth", "The same with Mutagenicity's known groups.", ("Mutagenicity",), True
    ),
    "training-time": Experiment(
        "study.training_time", "EGIB's Figure 5: time on PPI as tasks are added.", takes_guests=True
    ),
    "datasets": Experiment("study.sizes", "EGIB's Table 4: the sizes of the data sets."),
    "transfer": Experiment(
        "study.transfer",
        "Whether one pre-trained explainer finds each of six tasks' substructure.",
        takes_guests=True,
    ),
    "srl": Experiment("language.roles", "The arcs that GraphMask keeps in two semantic role labellers."),
    "qa": Experiment("language.answers", "The edges that it keeps in a model of multi-hop questions."),
    "largest-question": Experiment(
        "largest_question", "The memory that training and masking take, at 500 mentions."
    ),
}
