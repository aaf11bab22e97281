import numpy as np
import pytest
import torch
import zoo
from chemprop import data, featurizers, models, nn
from rdkit import Chem

import edgewise as ew
from edgewise.core.numbers import seeded

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMILES = ["OC1CCCCC1C#N", "c1ccccc1O", "C", "[Na+].CC(=O)[O-]"]
FEATURIZER = featurizers.SimpleMoleculeMolGraphFeaturizer()
SCALED = nn.UnscaleTransform([5.0, 7.0], [2.0, 3.0])
PREDICTORS = {
    "regression": lambda width: nn.RegressionFFN(2, width, 16, output_transform=SCALED),
    "with variance": lambda width: nn.MveFFN(2, width, 16),
    "binary": lambda width: nn.BinaryClassificationFFN(2, width, 16),
    "multiclass": lambda width: nn.MulticlassClassificationFFN(3, 2, width, 16),
}


def mpnn(predictor="regression", passing=nn.BondMessagePassing, pool=nn.NormAggregation, extra=0):
    with seeded(0):
        return models.MPNN(passing(d_h=16), pool(), PREDICTORS[predictor](16 + extra), batch_norm=True)


def batch(smiles):
    return data.BatchMolGraph([FEATURIZER(Chem.MolFromSmiles(own)) for own in smiles])


@pytest.mark.parametrize("predictor", PREDICTORS)
@pytest.mark.parametrize("passing", [nn.BondMessagePassing, nn.AtomMessagePassing])
@pytest.mark.parametrize("pool", [nn.NormAggregation, nn.MeanAggregation])
def test_predictions_are_chemprops_own(predictor, passing, pool):
    model = mpnn(predictor, passing, pool)
    before, ours = zoo.snapshot(model), ew.chemprop_target(model, 1).predict(ew.chemprop_graphs(SMILES))
    assert zoo.snapshot(model) == before
    theirs = model.eval()(batch(SMILES))[:, 1]
    torch.testing.assert_close(ours, theirs[:, 0] if predictor == "with variance" else theirs)


def test_extra_descriptors():
    model, graphs, descriptors = (
        mpnn(extra=2).eval(),
        ew.chemprop_graphs(SMILES),
        torch.arange(8.0).view(4, 2),
    )
    with pytest.raises(ew.EdgewiseError, match="needs 'x_d'"):
        ew.chemprop_target(model).predict(graphs)
    for graph, own in zip(graphs, descriptors, strict=True):
        graph.x_d = own[None]
    torch.testing.assert_close(
        ew.chemprop_target(model).predict(graphs), model(batch(SMILES), None, descriptors)[:, 0]
    )


def test_scores_are_in_rdkits_bond_order():
    model, molecule = mpnn().eval(), Chem.MolFromSmiles(SMILES[0])
    (explanation,) = ew.Occlusion(ew.chemprop_target(model)).explain(ew.chemprop_graphs(molecule))
    whole = FEATURIZER(molecule)
    for bond, score in zip(molecule.GetBonds(), explanation.scores[::2], strict=True):
        kept = ~np.isin(whole.edge_index, [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]).all(0)
        cut = data.MolGraph(whole.V, whole.E[kept], whole.edge_index[:, kept], whole.rev_edge_index[:-2])
        outputs = model(data.BatchMolGraph([whole, cut]))[:, 0]
        assert score.item() == pytest.approx((outputs[0] - outputs[1]).abs().item(), abs=1e-5)


def test_fitted_explainers_find_what_a_trained_model_learned():
    """The label is whether the ether's oxygen is joined to the nitrogen, which no atom's features tell."""
    tails = ["C" * n + end for n in range(1, 7) for end in ("", "Cl", "F", "(C)C", "c1ccccc1")]
    smiles = [f"{head}{core}{tail}" for tail in tails for head in ("C", "CC") for core in ("ONCC", "OCNC")]
    labels, model, everything = (torch.arange(len(smiles)) % 2 == 0).float(), mpnn("binary"), batch(smiles)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy(model(everything)[:, 0], labels).backward()
        optimiser.step()
    target, graphs = ew.chemprop_target(model), ew.chemprop_graphs(smiles)
    effects = ew.EdgeEffects(target).fit(graphs[:96], epochs=20)
    for explainer in (effects, ew.Search(effects)):
        for own, explanation in zip(smiles[96::2], explainer.explain(graphs[96::2]), strict=True):
            bond = Chem.MolFromSmiles(own).GetBondWithIdx(int(explanation.scores[::2].argmax()))
            assert {bond.GetBeginAtom().GetSymbol(), bond.GetEndAtom().GetSymbol()} == {"N", "O"}


def test_refusals():
    for attempt, cause in [
        (lambda: ew.chemprop_graphs(["CC", "C1"]), "Molecule 1, 'C1'"),
        (lambda: ew.chemprop_target(zoo.Encoder()), "MPNN"),
        (lambda: ew.chemprop_target(mpnn(), 2), "2 task"),
        (
            lambda: ew.GNNExplainer(ew.chemprop_target(mpnn())).explain(ew.chemprop_graphs(SMILES)),
            "Occlusion",
        ),
    ]:
        with pytest.raises(ew.EdgewiseError, match=cause):
            attempt()
