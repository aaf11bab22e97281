"""The paper's eight tasks: four of MoleculeNet on a molecular encoder, and four of PPI."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import degree

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse_all
from edgewise.chem.predictor import device
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.molecules import ASSAYS, sample_zinc
from edgewise.datasets.ppi import load_ppi
from edgewise.experiments.molecular_tasks import load_assay, load_encoder
from edgewise.experiments.study.encoders import SEED, pretrained_gcn, pretrained_gin
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.tasks import Family, Sample, Task, add_head
from edgewise.models.grace import FixedDegreeGCN
from edgewise.models.hu import HuGCN, HuGIN

GIN, RELEASED_GCN, PPI = "GIN", "Released GCN", "PPI"
PPI_TASKS, PPI_BATCH = 4, 16


def gin_family(study: Study, seed: int, trained: bool = True) -> Family:
    with seeded(seed):
        encoder = pretrained_gin(study) if trained else HuGIN(study.scale.width)
    return molecular_family(study, _name(GIN, trained), encoder, _assays(study), seed)


def released_family(study: Study, seed: int, trained: bool = True) -> Family:
    encoder = load_encoder()
    with seeded(seed):
        encoder = encoder if trained else HuGCN(encoder.x_embedding1.embedding_dim, len(encoder.gnns))
    return molecular_family(study, _name(RELEASED_GCN, trained), encoder, _assays(study), seed)


def molecular_family(
    study: Study, name: str, model: nn.Module, splits: dict[str, list[Sample]], seed: int
) -> Family:
    """`splits` has each task's training, validation and test molecules."""
    encoder, tasks = Target(model.to(device()).eval(), readout="mean"), []
    for task, parts in splits.items():
        target, quality = add_head(
            study, [name, task], encoder, parts, lambda own: encoder.predict(own.graphs), seed
        )
        train, validation, test = (own[torch.tensor([g.num_edges > 0 for g in own.graphs])] for own in parts)
        tasks.append(Task(task, target, train, validation, test, quality, papers_class=int(task != "BBBP")))

    @cache
    def zinc() -> Sample:
        return Sample.of(list(parse_all(sample_zinc(study.scale.zinc, SEED), HU_FEATURES)[0].values()))

    return Family(name, seed, encoder, zinc, tasks)


def ppi_family(study: Study, seed: int, trained: bool = True) -> Family:
    """The first labels. Heads learn from every node whose label is known, whatever its field's size."""
    ppi, scale, name = load_ppi(), study.scale, _name(PPI, trained)
    with seeded(seed):
        model = pretrained_gcn(study, ppi) if trained else FixedDegreeGCN(ppi.num_features, scale.width)
    encoder, (senders, receivers) = Target(model.to(device()).eval(), level="node"), ppi.edge_index
    graph = Data(ppi.x, ppi.edge_index, degrees=degree(receivers, ppi.num_nodes))
    fields = graph.degrees.index_add(0, receivers, graph.degrees[senders])
    usable, tasks = (fields > 0) & (fields <= (scale.largest_field or torch.inf)), []
    states = cache(partial(_embed_tissues, model, graph, ppi.tissue))

    def nodes(chosen: Tensor, column: int) -> Sample:
        return Sample([graph], ppi.y[chosen, column], chosen.nonzero().squeeze(1))

    for column in range(PPI_TASKS):
        task = f"PPI {column + 1}"
        parts = [nodes((ppi.split == part) & (ppi.y[:, column] >= 0), column) for part in range(3)]
        target, quality = add_head(study, [name, task], encoder, parts, lambda own: states()[own.nodes], seed)
        train, validation, test = (own[usable[own.nodes]] for own in parts)
        tasks.append(Task(task, target, train.draw(scale.ppi_nodes), validation, test, quality))
    unlabelled = partial(nodes(usable & (ppi.split == 0), 0).draw, scale.ppi_nodes)
    return Family(name, seed, encoder, unlabelled, tasks, {"batch_size": PPI_BATCH})


FAMILIES: dict[str, Callable[..., Family]] = {GIN: gin_family, RELEASED_GCN: released_family, PPI: ppi_family}


def _name(family: str, trained: bool) -> str:
    return family if trained else f"{family}, untrained"


def _assays(study: Study) -> dict[str, list[Sample]]:
    tables = {name: load_assay(name, study.scale.whole_hiv) for name in ASSAYS}
    return {name: [*map(Sample.of, (own.train, own.validation, own.test))] for name, own in tables.items()}


@torch.no_grad()
def _embed_tissues(model: FixedDegreeGCN, graph: Data, tissues: Tensor) -> Tensor:
    states = torch.empty(graph.num_nodes, model.biases.size(1))
    for inside in tissues == tissues.unique()[:, None]:
        own = graph.subgraph(inside).to(device())
        states[inside] = model(own.x, own.edge_index, own.degrees).cpu()
    return states
