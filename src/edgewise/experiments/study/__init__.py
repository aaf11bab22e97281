"""The experiments of the EGIB paper. Each has `run(study)`, `table(results)` and `figure(results)`."""
