"""Which ring systems, functional groups and chains a model relies on, over a whole table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from rdkit import Chem
from torch import Tensor
from torch_geometric.data import Data

from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.predictor import Predictor
from edgewise.core.progress import tracked
from edgewise.core.target import Target
from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT, mean_with_interval

MOST_MEASURED = 2_000  # molecules
MOST_LISTED, EXAMPLES = 12, 3

# Outside rings: a heteroatom, or a carbon that has a multiple bond or two heteroatoms.
_FUNCTIONAL = Chem.MolFromSmarts("[R0;!#6,$(*=,#*),$(*(~[!#6])~[!#6])]")


def find_fragments(molecule: Chem.Mol) -> dict[str, list[int]]:
    """Each kind of fragment, as SMILES with * where it is attached, and the bonds that its atoms have."""
    functional = {atom for (atom,) in molecule.GetSubstructMatches(_FUNCTIONAL, maxMatches=10**6)}
    kinds = [None if atom.IsInRing() else atom.GetIdx() in functional for atom in molecule.GetAtoms()]
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    cuts = [
        place
        for place, (bond, (a, b)) in enumerate(zip(bonds, ends, strict=True))
        if bond.GetBondType() == Chem.BondType.SINGLE
        and not bond.IsInRing()
        and (kinds[a] is None or kinds[a] != kinds[b])
    ]
    pieces = Chem.FragmentOnBonds(molecule, cuts, dummyLabels=[(0, 0)] * len(cuts)) if cuts else molecule
    members: list[tuple[int, ...]] = []
    parts = Chem.GetMolFrags(pieces, asMols=True, sanitizeFrags=False, fragsMolAtomMapping=members)
    names = [Chem.MolToSmiles(part, isomericSmiles=False) for part in parts]
    name_of = {atom: name for name, atoms in zip(names, members, strict=True) for atom in atoms}
    found = defaultdict(list)
    for place, pair in enumerate(ends):
        for name in dict.fromkeys(name_of[atom] for atom in pair):
            found[name].append(place)
    return dict(found)


def summarise_fragments(predictors: Sequence[Predictor], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each task, the fragments whose deletion differs most from that of as many random bonds."""
    generator = np.random.default_rng(predictors[0].facts.seed)
    rows = [rows[place] for place in np.sort(generator.permutation(len(rows))[:MOST_MEASURED])]
    graphs, holders = [], defaultdict(list)
    for place, row in enumerate(tracked(rows, "Finding fragments")):
        graphs.append(to_graph(molecule := parse(row["smiles"])))
        for name, bonds in find_fragments(molecule).items():
            holders[name].append((place, bonds))
    common = {name: own for name, own in holders.items() if len(own) >= FEWEST_FOR_A_VERDICT}
    if not common:
        return [{"molecules": len(rows), "compared": 0, "fragments": []} for _ in predictors]
    trials = [trial for own in common.values() for trial in own]
    controls = [
        (place, generator.permutation(graphs[place].num_edges // 2)[: len(bonds)].tolist())
        for place, bonds in trials
    ]
    encoder = Target(predictors[0].encoder, readout="mean")  # the tasks share these passes
    intact = encoder.predict(graphs)[[place for place, _ in trials]]
    embeddings = [intact, *(_embed_without(encoder, graphs, own) for own in (trials, controls))]
    summaries = []
    for predictor in predictors:
        before, *after = (_outputs(predictor, own) for own in embeddings)
        effects = (before - torch.stack(after)).split(list(map(len, common.values())), dim=1)
        found = [
            _describe(predictor, name, own, [rows[place]["row"] for place, _ in common[name]])
            for name, own in zip(common, effects, strict=True)
        ]
        listed = sorted(found, key=lambda own: -own["margin"])[:MOST_LISTED]
        fragments = [_with_interval(own) for own in listed if own["margin"] > 0]
        summaries.append({"molecules": len(rows), "compared": len(common), "fragments": fragments})
    return summaries


def _embed_without(encoder: Target, graphs: list[Data], trials: list[tuple[int, list[int]]]) -> Tensor:
    found: list[Tensor] = []
    for batch in encoder.source(graphs).batches("Deleting", torch.tensor([place for place, _ in trials])):
        counts, own = (batch.edge_counts // 2).cpu().numpy(), trials[sum(map(len, found)) :][: len(batch)]
        deleted = np.zeros(counts.sum(), bool)
        for start, (_, bonds) in zip(counts.cumsum() - counts, own, strict=True):
            deleted[start + bonds] = True
        found.append(encoder.delete(batch, torch.from_numpy(deleted.repeat(2)).to(encoder.device)).cpu())
    return torch.cat(found)


@torch.no_grad()
def _outputs(predictor: Predictor, embeddings: Tensor) -> Tensor:
    """The value or the log-odds. Of several classes, the log-odds of each."""
    outputs = predictor.head(embeddings.to(predictor.target.device)).cpu()
    if predictor.facts.task != "multiclass":
        return outputs
    columns = torch.arange(outputs.size(1))
    return outputs - torch.stack([outputs[:, columns != own].logsumexp(1) for own in columns], dim=1)


def _describe(predictor: Predictor, name: str, effects: Tensor, rows: list[int]) -> dict[str, Any]:
    """`effects` is [the fragment's, the random bonds'] by molecules by columns."""
    gaps = (effects[0] - effects[1]).double()
    column = int(gaps.mean(0).argmax())  # of several classes, the one that it favours most
    gap, (own, random) = gaps[:, column], effects[:, :, column].double()
    typical = (own - own.median()).abs().argsort(stable=True)[:EXAMPLES]
    return {
        "smiles": name,
        "count": len(rows),
        "class": predictor.facts.classes[column] if predictor.facts.task == "multiclass" else None,
        "effects": own,
        "random": float(random.mean()),
        "margin": float(gap.mean().abs() - 2 * gap.std() / len(gap) ** 0.5),
        "examples": [rows[place] for place in typical.tolist()],
    }


def _with_interval(fragment: dict[str, Any]) -> dict[str, Any]:
    mean, *interval = mean_with_interval(fragment["effects"])
    return {k: v for k, v in fragment.items() if k != "effects"} | {"effect": mean, "interval": interval}
