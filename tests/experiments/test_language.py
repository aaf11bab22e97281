"""Both language experiments, through the command, on small corpora."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import zoo
from cli.driving import refusal, succeed
from corpora import SALE, planted_sentences, propositions, wikihop

import edgewise as ew
from edgewise.core import instances
from edgewise.experiments.journal import Journal
from edgewise.experiments.language import answers, job, roles
from edgewise.experiments.language.answers_pages import NO_CONCLUSION
from edgewise.explainers import learned
from edgewise.learning.loop import Schedule

HOSTILE = "<script>$x^$</script>"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("language"))
        patch.delenv("EDGEWISE_DATA", raising=False)
        patch.setitem(roles.SCALES, "quick", roles.Scale(8, 32, 1, 10, 1e-2, 2, 2, (None, None, None)))
        small = replace(answers.SCALES["quick"], width=8, generated=20, epochs=1, mask_epochs=1)
        patch.setitem(answers.SCALES, "quick", small)
        for name in ("trees", "hops"):
            Path(name).mkdir()
        for seed, (split, count) in enumerate({"train": 192, "dev": 20, "test": 30}.items()):
            Path(f"trees/{split}.conllu").write_text(propositions(*planted_sentences(count, seed)), "utf-8")
        yield


def bench(name, *flags):
    printed = succeed("bench", name, "--scale", "quick", "--out", name, "--work", "work", *flags).out
    assert Path(name, "figure.png").read_bytes().startswith(b"\x89PNG")
    return (
        json.loads(Path(name, "results.json").read_bytes()),
        printed,
        Path(name, "page.html").read_text("utf-8"),
    )


def test_roles_that_only_the_arcs_give_away_are_lost_without_edges():
    results, printed, _ = bench("srl", "--data", "trees")
    assert [row["model"] for row in results["rows"]] == [roles.WITH_LSTM, roles.GCN_ALONE]
    assert results["controls"][0]["score"] < 0.4
    for row in results["rows"]:
        assert row["score"] == 1
        kept, sent = (sum(sum(own[key]) for own in row["by_label"].values()) for key in ("kept", "sent"))
        assert row["retained"] == pytest.approx(kept / sent)
        assert f"{row['retained']:.1%}" in printed


def test_any_sentence_is_drawn_from_the_kept_models_and_stays_text(monkeypatch):
    before = bench("srl", "--data", "trees")[0]
    for module in (job, learned):
        monkeypatch.setattr(module, "train", lambda *_, **__: pytest.fail("It trained again."))
    Path("own.conllu").write_text(propositions(SALE, [(HOSTILE, *SALE[0][1:]), *SALE[1:]]), "utf-8")
    results, _, page = bench("srl", "--data", "trees", "--show", "own.conllu:2", "--show", "3")
    assert results["rows"] == before["rows"]
    assert [panels[0]["words"][panels[0]["predicate"]] for panels in results["shown"]] == [
        "sale",
        "surprised",
        "sees",
    ]
    assert "<script>" not in page
    assert "&lt;script&gt;$x^$" in page


def test_generated_questions_are_scored_against_their_needed_edges():
    results, printed, _ = bench("qa")
    (row,) = results["rows"]
    assert [own["model"].rpartition(", ")[2] for own in results["controls"]] == ["no edges", "most mentioned"]
    edges = sum(own["sent"][0] for own in row["by_type"].values())
    assert row["needed"]["share"] == pytest.approx((2 + 3) / edges)
    assert "COREF is empty" not in printed


def test_a_users_questions_without_chains_say_what_cannot_be_concluded():
    training, test = wikihop(12, 0, chains=False), wikihop(9, 1, chains=False)
    test[0]["supports"] = [f"{HOSTILE} {text}" for text in test[0]["supports"]]
    test[1]["supports"] = ["Nothing is mentioned."]
    for split, records in (("train", training), ("dev", test)):
        Path(f"hops/{split}.json").write_text(json.dumps(records))
    results, printed, page = bench("qa", "--data", "hops")
    assert results["rows"][0]["questions"] == {"trained on": 12, "asked": 9, "answerable": 8}
    assert "COREF is empty because the input has no coreference chains" in printed
    assert NO_CONCLUSION in printed
    assert NO_CONCLUSION in page
    assert "<script>" not in page
    assert "--show needs a question" in refusal("bench", "qa", "--data", "hops", "--show", "2")


def test_training_in_chunks_learns_what_whole_batches_do(monkeypatch, tmp_path):
    graphs = [graph.update({"y": torch.tensor([n % 3])}) for n, graph in enumerate(zoo.graphs(12))]

    def weights(limit):
        monkeypatch.setattr(instances, "CPU_BATCH", limit)
        target = ew.Target(zoo.Classifier("sage"), task="multiclass")
        own = job.Job("quick", Journal(tmp_path, {"limit": limit}))
        job.fit_model(own, "model", target, graphs, Schedule(1, 6, 0.01, 0), lambda: 0.0)
        return target.model.state_dict()

    torch.testing.assert_close(weights(40), weights(10_000), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["srl", "--data", "absent"], "is not a folder"),
        (["srl", "--data", "."], "one file with 'train'"),
        (["srl", "--data", "trees", "--show", "31"], "from 1 to 30"),
        (["stars", "--data", "trees"], "for srl and qa"),
    ],
)
def test_mistakes_are_refused_before_any_training(arguments, cause):
    assert cause in refusal("bench", *arguments)
