"""A run's results in plain words, for the terminal and the report alike."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Verdict:
    good: bool
    headline: str
    detail: str


def judge_predictor(score: dict[str, Any]) -> Verdict:
    molecules = f"{score['count']:,} held-out molecules"
    if score["value"] is None:
        detail = f"The {molecules} are all of one class, so there is no {score['metric']}."
    else:
        guess = "guessing" if score["metric"] == "ROC-AUC" else "always answering the training mean"
        interval = (
            ""
            if score["interval"] is None
            else " (95% interval {:#.3g} to {:#.3g})".format(*score["interval"])
        )
        detail = f"{score['metric']} {score['value']:#.3g}{interval} on {molecules}; {guess} scores {score['chance']:.3g}."
    if score["beats_chance"]:
        return Verdict(True, "The predictor is better than chance.", detail)
    warning = "Do not rely on its predictions or on their explanations."
    if score["beats_chance"] is None:
        headline = "Too few molecules are held out: the predictor may be no better than chance."
        return Verdict(False, headline, f"{detail} {warning}")
    return Verdict(False, "The predictor is no better than chance.", f"{detail} {warning}")


def judge_explainer(score: dict[str, Any] | None) -> Verdict:
    if score is None:
        return Verdict(False, "The explainer could not be tested.", "No held-out molecule has a bond.")
    which = "held-out" if score["protocol"] == "held-out" else "positive"
    low, high = score["advantage_interval"]
    more = "more" if score["advantage"] >= 0 else "less"
    detail = (
        f"On {score['count']:,} {which} molecules, deleting its top bonds moves the prediction "
        f"{abs(score['advantage']):.3f} {more} than deleting random bonds does (95% interval {low:+.3f} to "
        f"{high:+.3f}, in {score['unit']})."
    )
    if score["beats_random"]:
        return Verdict(True, "The explainer is better than chance.", detail)
    return Verdict(
        False, "The explainer is no better than chance.", f"{detail} Do not rely on the coloured bonds."
    )


def summarise(metrics: dict[str, Any]) -> str:
    verdicts = (judge_predictor(metrics["predictor"]), judge_explainer(metrics["explainer"]))
    return "\n".join(f"{verdict.headline} {verdict.detail}" for verdict in verdicts)
