"""Every explainer's fidelity, cost and agreement with known causes, on held-out molecules and nodes."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from joblib import Parallel, delayed, parallel_config
from torch_geometric.data import Data

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse_all
from edgewise.core.target import Target
from edgewise.datasets.molecules import ASSAYS, RULES
from edgewise.experiments.contests import Contest, clock, forward_pass, judge, least_seconds
from edgewise.experiments.entrants import Pretrained, on_cora, on_hu_gcn, on_mutagenicity
from edgewise.experiments.faithfulness_pages import figure, table
from edgewise.experiments.molecular_tasks import load_assay, load_encoder, unlabelled_smiles
from edgewise.experiments.pyg_baselines import require_captum
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB

__all__ = ["SEEDS", "figure", "run", "table"]

SEEDS = 3
UNLABELLED = 20_000
WORKERS = min(os.cpu_count() or 1, 8)

log = logging.getLogger(__name__)


def run(seeds: int) -> dict[str, Any]:
    """Whatever is timed runs alone. The rest is shared out between processes of one thread."""
    require_captum()
    encoder, assays = Target(load_encoder(), readout="mean"), [load_assay(name) for name in ASSAYS]
    smiles = [unlabelled_smiles(assays, UNLABELLED, seed) for seed in range(seeds)]
    effects, pretraining = zip(*map(partial(_fit_effects, encoder), smiles, range(seeds)), strict=True)
    egibs = _share_out([partial(_fit_egib, encoder, smiles[seed], seed) for seed in range(seeds)])
    set_ups = []
    for seed, pretrained in enumerate(map(Pretrained, effects, egibs)):
        set_ups += [partial(on_cora, seed), partial(on_mutagenicity, seed)]
        set_ups += [partial(on_hu_gcn, name, pretrained, seed) for name in (*RULES, *ASSAYS)]
    runs, timed = [], []
    for judged in _share_out([partial(_hold, set_up) for set_up in set_ups]):
        for contest, result in judged:
            log.info(f"Judged {contest.name}, seed {contest.seed}.")
            runs.append(result)
            if contest.seed == 0 and contest.name in (*ASSAYS, "Cora"):
                timed.append(contest)
    log.info("Timing the explainers.")
    with _one_thread():
        seconds = {contest.name: _time(contest) for contest in timed}
    return {
        "settings": {name: asdict(explainer.settings) for name, explainer in timed[-1].explainers.items()},
        "pretraining": {"molecules": UNLABELLED, "seconds": list(pretraining)},
        "cpu_seconds": seconds,
        "runs": runs,
    }


def _fit_effects(encoder: Target, smiles: list[str], seed: int) -> tuple[EdgeEffects, float]:
    started = time.perf_counter()
    return EdgeEffects(encoder, seed).fit(_graphs(smiles)), time.perf_counter() - started


def _fit_egib(encoder: Target, smiles: list[str], seed: int) -> EGIB:
    return EGIB(encoder, seed).fit(_graphs(smiles))


def _graphs(smiles: list[str]) -> list[Data]:
    return list(parse_all(smiles, HU_FEATURES)[0].values())


def _hold(set_up: Callable[[], list[Contest]]) -> list[tuple[Contest, dict[str, Any]]]:
    return [(contest, judge(contest)) for contest in set_up()]


def _time(contest: Contest) -> dict[str, float]:
    if contest.nodes is not None:
        return clock(contest)
    return {"pass": least_seconds(partial(forward_pass, contest.target, contest.graphs)), **clock(contest)}


def _share_out(jobs: list[partial]) -> Iterator[Any]:
    with parallel_config("loky", inner_max_num_threads=1):
        workers = Parallel(WORKERS, return_as="generator", batch_size=1, max_nbytes=None)
    return workers(delayed(job)() for job in jobs)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
