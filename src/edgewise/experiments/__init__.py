"""Benchmarks, as named protocols. Each module has `run(seeds)`, `table(results)` and `figure(results)`."""

EXPERIMENTS = {
    "mutagenicity": "EGIB's agreement with the known mutagenic groups, on GINs of four shapes.",
    "faithfulness": "Fidelity, cost and ground-truth AUC of our explainers and PyG's, on molecules and Cora.",
    "speed": "Throughput and peak memory of our explainers and PyG's, as graphs grow in number and size.",
    "stars": "GraphMask and its five baselines on the star task, beside the poster's Table 1.",
    "gates": "The messages that GraphMask keeps on Mutagenicity and Cora, beside random gates, and its cost.",
    "large": "Time and memory of Search on a graph of a million nodes and ten million edges.",
}
