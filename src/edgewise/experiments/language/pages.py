"""The table that both language experiments begin with."""

from typing import Any

from edgewise.report.tables import text_table


def summary(results: dict[str, Any], score: str) -> str:
    def seeds(row: dict[str, Any]) -> str:
        return ", ".join(f"{own['masked_score']:.3f} at {own['retained']:.1%}" for own in row["seeds"])

    rows = [
        [
            row["model"],
            *(f"{row[key]:.3f}" for key in ("score", "masked_score", "random_score")),
            f"{row['retained']:.1%}",
            "" if row["kappa"] is None else f"{row['kappa']:.2f}",
            seeds(row),
        ]
        for row in results["rows"]
    ]
    rows += [[own["model"], f"{own['score']:.3f}", *[""] * 5] for own in results["controls"]]
    return text_table(["Model", score, "Masked", "Random gates", "Kept", "κ", "Masked, by seed"], rows)
