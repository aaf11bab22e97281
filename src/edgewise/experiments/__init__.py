"""Benchmarks, as named protocols. Each module has `run(seeds)`, `table(results)` and `figure(results)`."""

EXPERIMENTS = {
    "mutagenicity": "EGIB's agreement with the known mutagenic groups, on GINs of four shapes.",
    "faithfulness": "Fidelity, cost and ground-truth AUC of our explainers and PyG's, on molecules and Cora.",
    "speed": "Throughput and peak memory of our explainers and PyG's, as graphs grow in number and size.",
}
