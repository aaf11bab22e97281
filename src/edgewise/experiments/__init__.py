"""Benchmarks, as named protocols. Each module has `run(seeds)`, `table(results)` and `figure(results)`."""

EXPERIMENTS = {
    "mutagenicity": "EGIB's agreement with the known mutagenic groups, on GINs of four shapes.",
}
