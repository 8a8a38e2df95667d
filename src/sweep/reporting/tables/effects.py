"""How effects and shares of the variance are set for a reader."""

import math
from collections.abc import Mapping
from typing import Any

from sweep.analysis.results import Effects, Shares
from sweep.reporting.tables.display import DisplayTable, Names, common_settings, probability, records_of, text_of


def estimate_text(row: Mapping[str, Any]) -> str:
    """Such as "× 0.51 [0.35, 0.75]" or "−0.032 [−0.051, −0.011]", from `effect`, `ci_low`, `ci_high` and `scale`."""
    effect, low, high = row["effect"], row["ci_low"], row["ci_high"]
    if math.isnan(effect):
        return "-"
    is_ratio, bounded = row["scale"] == "ratio", math.isfinite(high)
    # Two digits of the distance from no effect, and for a small ratio two of its own.
    size = max(abs(value - is_ratio) for value in (effect, *((low, high) if bounded else ()))) or 1
    size = min(size, low if bounded else effect, 0.9) if is_ratio else size
    digits = max(0, 1 - math.floor(math.log10(size)))
    # An interval that leaves out "no effect" is not rounded onto it.
    margin = max(low - is_ratio, is_ratio - high) if bounded else 0
    digits = max(digits, math.ceil(-math.log10(2 * margin))) if margin > 0 else digits
    form = f"{'' if is_ratio else '+'}z.{digits}f"
    interval = f" [{low:{form}}, {high:{form}}]" if bounded else ""
    return f"{'× ' if is_ratio else ''}{effect:{form}}{interval}".replace("-", "−")


def level_text(factor: str, level: Any, names: Names) -> str:
    """A parameter that a method lacks has no value."""
    if factor == "tune":
        return text_of(level or "none")
    return "-" if level == "" or (factor == "k" and not level) else names.in_column(factor, level)


def effects(result: Effects) -> DisplayTable:
    table, names = result.frame, Names(result)
    records, several = records_of(table), table["metric"].nunique() > 1
    columns = {
        **({"metric": [row["metric"] for row in records]} if several else {}),
        "factor": [text_of(row["factor"]) for row in records],
        **{key: [level_text(row["factor"], row[key], names) for row in records] for key in ("level", "reference")},
        **{f"at {text_of(key)}": [level_text(key, row[key], names) for row in records] for key in result.by},
        "datasets": [str(row["n_datasets"]) for row in records],
        f"effect [{result.testing.level} interval]": list(map(estimate_text, records)),
        "p": [probability(row["p"]) for row in records],
        "adjusted p": [probability(row["p_adjusted"]) for row in records],
        "verdict": [row["verdict"] for row in records],
    }
    if result.testing.correction == "none":
        del columns["adjusted p"]
    notes = ["An effect is the level's score minus the reference's, or after × its multiple of the reference's."]
    if "tie" in columns["verdict"]:
        notes.append("The verdict tie means that the test does not decide, and not that the two are alike.")
    for key in result.by:
        tests = {
            f"{row['factor']} {level_text(row['factor'], row['level'], names)}"
            + (f" on {row['metric']}" if several else ""): row[f"p_by_{key}"]
            for row in records
        }
        for words, found in (("depends", True), ("is not shown to depend", False)):
            own = [
                f"{effect} (p = {probability(p)})"
                for effect, p in tests.items()
                if not math.isnan(p) and (p < result.testing.alpha) == found
            ]
            notes += [f"The effect {words} on {text_of(key)} for {', '.join(own)}."] if own else []
    left = [*list(columns)[: list(columns).index("datasets")], "verdict"]
    title = common_settings(table, [] if several else ["metric"], names)
    return DisplayTable.of_columns(columns, left, title, notes).annotated(result, names)


def shares(result: Shares) -> DisplayTable:
    texts = {"metric": "metric", "factor": "factor", "datasets": "n_datasets"}
    columns = {heading: list(map(text_of, result.frame[key])) for heading, key in texts.items()}
    for heading, key in {"mean share": "share", "least": "share_min", "most": "share_max"}.items():
        columns[heading] = [f"{share:.1%}" for share in result.frame[key]]
    notes = ["A share depends on the levels that the grid has: wider ones give a factor more. It is no test."]
    return DisplayTable.of_columns(columns, ("metric", "factor"), "", notes).annotated(result)
