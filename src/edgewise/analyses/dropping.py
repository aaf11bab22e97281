"""Whether the model needs the kept messages, and can do without the masked ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.checks import check_integer, check_share
from edgewise.core.edges import rank_within
from edgewise.core.errors import InputError
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances
from edgewise.core.subjects import Links, Nodes
from edgewise.explainers.gated import GatedExplainer, Mask
from edgewise.metrics.divergence import Original, spread_of
from edgewise.metrics.noise import message_noise
from edgewise.report.tables import text_table

SHARES, DRAWS = (0.0, 0.25, 0.5, 0.75, 1.0), 3


@dataclass(frozen=True, repr=False, eq=False)
class Dropping:
    """Scores. Those that rest on chance are means over three draws."""

    shares: tuple[float, ...]
    without_kept: list[float]  # with that share of the kept messages shut, and all others open
    without_masked: list[float]
    masked: float  # with the explainer's own gates
    random: float  # with as many gates open in each instance and layer, at random
    kept: float  # the share of messages that the explainer keeps

    def __repr__(self) -> str:
        rows = zip(self.shares, self.without_kept, self.without_masked, strict=True)
        return (
            f"With {self.kept:.1%} of the messages kept the score is {self.masked:.3f}, and with random "
            f"gates {self.random:.3f}.\n\n"
        ) + text_table(
            ["Share dropped", "Of the kept", "Of the masked"],
            [[f"{share:.0%}", f"{kept:.3f}", f"{masked:.3f}"] for share, kept, masked in rows],
        )


def dropping(
    explainer: GatedExplainer,
    graphs: Graphs,
    nodes: Nodes | None = None,
    links: Links | None = None,
    *,
    score: Callable[[Tensor], float] | None = None,
    shares: Sequence[float] = SHARES,
    seed: int = 0,
) -> Dropping:
    """Shut kept messages at random, and beside that masked ones, and score the model each time.

    Args:
        score: A function of all the predictions, as `Target.predict` gives them, such as an accuracy. By
            default, the share that agree with the original's.
    """
    if not isinstance(explainer, GatedExplainer):
        raise InputError("dropping needs an explainer with gates, such as a fitted GraphMask.")
    explainer._check_fitted()
    check_integer("seed", seed)
    if not (score is None or callable(score)):
        raise InputError(f"score must be a function of the predictions, not {score!r}.")
    if not isinstance(shares, Sequence):
        raise InputError(f"shares must be a list, such as [0, 0.5, 1], not {shares!r}.")
    for share in shares:
        check_share("Each of shares", share)
    target, task = explainer.target, explainer.target.meaning
    outputs, intact, kept, sent = defaultdict(list), [], 0, 0
    for batch in target.source(graphs, nodes, links).batches("Dropping"):
        with torch.no_grad():
            mask = explainer.mask(batch)
            for name, draws in _trials(batch, mask, shares, seed).items():
                outputs[name].append(torch.stack([mask.run(gates).cpu() for gates in draws]))
        intact.append(target.run(batch).cpu())
        kept, sent = kept + int(mask.gates.sum()), sent + int(mask.sent.sum())
    if not sent:
        raise InputError("There are no messages to drop. Pass graphs or nodes that have edges.")
    original = Original(task, torch.cat(intact), spread_of(task, torch.cat(intact)))

    def mean(*name: object) -> float:
        draws = torch.cat(outputs[name], dim=1)
        scores = [score(task.prediction(d)) if score else original.agrees(d).double().mean() for d in draws]
        return sum(map(float, scores)) / len(scores)

    curves = ([mean(side, share) for share in shares] for side in ("kept", "masked"))
    return Dropping(tuple(shares), next(curves), next(curves), mean("own"), mean("random"), kept / sent)


def _trials(batch: Instances, mask: Mask, shares: Sequence[float], seed: int) -> dict[tuple, list[Tensor]]:
    draws = [
        noise for noise, _ in zip(message_noise(batch, seed, len(mask.sent)), range(DRAWS), strict=False)
    ]
    trials: dict[tuple, list[Tensor]] = {("own",): [mask.gates]}
    trials["random",] = [_scattered(batch, mask, noise) for noise in draws]
    for side, among in (("kept", mask.gates), ("masked", ~mask.gates)):
        for share in shares:
            trials[side, share] = [mask.sent & ~(among & (noise < share)) for noise in draws]
    return trials


def _scattered(batch: Instances, mask: Mask, noise: Tensor) -> Tensor:
    groups = batch.owners + len(batch) * torch.arange(len(noise), device=noise.device)[:, None]
    counts = groups[mask.gates].bincount(minlength=len(batch) * len(noise))
    return rank_within(groups.flatten(), (noise + mask.sent).flatten()).view_as(groups) < counts[groups]
