"""A run's results in plain words, for the terminal and the report alike."""

from dataclasses import dataclass
from typing import Any

from edgewise.metrics.intervals import FEWEST_FOR_A_VERDICT


@dataclass(frozen=True)
class Verdict:
    good: bool
    headline: str
    detail: str


def judge(metrics: dict[str, Any]) -> tuple[Verdict, Verdict]:
    """The predictor's verdict and the explainer's, each naming the molecules that it rests on."""
    scored = explained = f"{{}} of {metrics['table']}" if "table" in metrics else "held-out {}"
    explainer = metrics["explainer"]
    if explainer and explainer["protocol"] == "egib-paper":
        source = scored if "table" in metrics else "training {}"
        explained = f"{source} in class {metrics['run']['classes'][1]!r}"
    predictor = _judge_predictor(metrics["predictor"], scored, _beside_the_forest(metrics.get("forest")))
    return predictor, _judge_explainer(explainer, explained)


def summarise(metrics: dict[str, Any]) -> str:
    named = {f"{own['run']['label_column']}: ": own for own in metrics.get("tasks", [])} or {"": metrics}
    return "\n".join(f"{name}{v.headline} {v.detail}" for name, own in named.items() for v in judge(own))


def _beside_the_forest(forest: dict[str, Any] | None) -> str:
    if not forest or forest["value"] is None:
        return ""
    low, high = forest["our_lead"] or (0, 0)
    outcome = "clearly worse" if low > 0 else "clearly better" if high < 0 else "too close to tell apart"
    remark = f", which is {outcome}" if forest["our_lead"] else ""
    return f" A random forest on fingerprints scores {_figure(forest['value'])}{remark}."


def _judge_predictor(score: dict[str, Any], which: str, baseline: str) -> Verdict:
    molecules = _molecules(score["count"], which)
    if not score["count"]:
        detail = f"There is no {score['metric']}, since no molecule in the test has a label."
    elif score["value"] is None:
        detail = f"There is no {score['metric']}, with only one class in the {molecules}."
    else:
        guess = "guessing" if score["metric"] == "ROC-AUC" else "always answering the training mean"
        value = _figure(score["value"])
        if score["interval"] is not None:
            value += " (95% interval {} to {})".format(*map(_figure, score["interval"]))
        detail = f"{score['metric']} {value} on {molecules}; {guess} scores {_figure(score['chance'])}."
        detail += baseline
    if score["beats_chance"]:
        return Verdict(True, "The predictor is better than chance.", detail)
    detail += " Do not rely on its predictions or on their explanations."
    if score["beats_chance"] is None:
        few = "molecules of each class" if score["metric"] == "ROC-AUC" else "molecules"
        return Verdict(False, f"Too few {few} to tell: the predictor may be no better than chance.", detail)
    return Verdict(False, "The predictor is no better than chance.", detail)


def _judge_explainer(score: dict[str, Any] | None, which: str) -> Verdict:
    if score is None:
        return Verdict(
            False, "The explainer could not be tested.", "No labelled molecule in the test has a bond."
        )
    enough = score["count"] >= FEWEST_FOR_A_VERDICT
    interval = "95% interval {} to {}, ".format(*map(_change, score["advantage_interval"])) if enough else ""
    detail = (
        f"On {_molecules(score['count'], which)}, deleting its top bonds moves the prediction "
        f"{_change(score['advantage'])[1:]} {'more' if score['advantage'] >= 0 else 'less'} than deleting "
        f"random bonds does ({interval}in {score['unit']})."
    )
    if score["beats_random"]:
        return Verdict(True, "The explainer is better than chance.", detail)
    detail += " Do not rely on the coloured bonds."
    if not enough:
        return Verdict(
            False, "Too few molecules to tell: the explainer may be no better than chance.", detail
        )
    return Verdict(False, "The explainer is no better than chance.", detail)


def _molecules(count: int, which: str) -> str:
    # Not `format`: a table's or a class's name may hold braces.
    return f"{count:,} " + which.replace("{}", "molecule" if count == 1 else "molecules", 1)


def _change(value: float) -> str:
    return f"{value:+.0e}" if 0 < abs(value) < 0.0005 else f"{value:+.3f}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 99.9 < abs(value) < 1e9 else f"{value:#.3g}"
