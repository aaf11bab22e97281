"""The paper's two encoders, pre-trained without labels."""

from functools import partial

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.predictor import device
from edgewise.core.numbers import seeded
from edgewise.datasets.molecules import sample_zinc
from edgewise.experiments.study.scales import Study
from edgewise.learning.checkpoints import History
from edgewise.learning.loop import Objective, Schedule, train
from edgewise.models.context import context_loss
from edgewise.models.grace import FixedDegreeGCN, grace_loss
from edgewise.models.hu import HuGIN

SEED, CONTEXT_DEPTH, CONTEXT_BATCH = 0, 3, 128
CONTEXT_RATE, GRACE_RATE = 1e-4, 1e-3  # at 1e-3, the GIN's embeddings fall onto one or two directions


def pretrained_gin(study: Study) -> HuGIN:
    """Molecules are parsed batch by batch, so that only their SMILES stay in memory."""
    scale = study.scale
    with seeded(SEED):
        networks = nn.ModuleList([HuGIN(scale.width), HuGIN(scale.width, CONTEXT_DEPTH)]).to(device())
    encoder, context_encoder = networks

    def pretrain(step: list) -> History:
        smiles = sample_zinc(scale.zinc, SEED)

        def loss(rows: Tensor) -> dict[str, Tensor]:
            graphs = [to_graph(parse(smiles[row]), HU_FEATURES) for row in rows.tolist()]
            return context_loss(encoder, context_encoder, Batch.from_data_list(graphs).to(device()))

        schedule = Schedule(scale.context_epochs, CONTEXT_BATCH, CONTEXT_RATE, SEED)
        return _train(study, step, networks, len(smiles), loss, schedule)

    study.journal.weights(step := ["Context prediction"], encoder, partial(pretrain, step))
    assert isinstance(encoder, HuGIN)
    return encoder


def pretrained_gcn(study: Study, ppi: Data) -> FixedDegreeGCN:
    """A step sees one tissue."""
    width = study.scale.width
    with seeded(SEED):
        encoder = FixedDegreeGCN(ppi.num_features, width)
        projection = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))
    networks, tissues, step = (
        nn.ModuleList([encoder, projection]).to(device()),
        ppi.tissue.unique(),
        ["GRACE"],
    )

    def loss(number: Tensor) -> dict[str, Tensor]:
        return grace_loss(encoder, projection, ppi.subgraph(ppi.tissue == tissues[number]).to(device()))

    schedule = Schedule(study.scale.grace_epochs, 1, GRACE_RATE, SEED)
    study.journal.weights(step, encoder, partial(_train, study, step, networks, len(tissues), loss, schedule))
    return encoder


def _train(
    study: Study, step: list, networks: nn.Module, count: int, loss: Objective, schedule: Schedule
) -> History:
    checkpoint = study.journal.path([*step, "checkpoint"])
    return train(networks, torch.arange(count), loss, schedule, step[0], checkpoint=checkpoint)
