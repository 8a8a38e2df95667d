"""The tables of README.md, from the cubes of the presets `rbfn-vs-knn` and `full`, and of hubs.toml.

Usage: .venv/bin/python -m studies.effects.tables store/rbfn-vs-knn.zarr store/full.zarr store/hubs.zarr
"""

import sys

import sweep
from studies.markdown_table import show
from sweep.reporting.tables.effects import estimate_text

METRICS = {"classification": "accuracy", "regression": "mse"}
MARKS = {"better": " ▲", "worse": " ▼"}


def by_metric(cube, where: dict, **options) -> list[list[dict]]:
    tables = (sweep.effects(cube, metric, where | {"task": task}, **options) for task, metric in METRICS.items())
    return [table.to_dict("records") for table in tables]


def first_paper(cube) -> list[dict]:
    lead = by_metric(cube, {"learner": "rbfn"}, reference="learner=knn", by="ratio")
    centres = by_metric(cube, {"learner": "rbfn", "ratio!=": 1}, reference="selector=pam")
    rows = [
        (f"RBFN against kNN, at ratio {pair[0]['ratio']:g}", *map(estimate_text, pair))
        for pair in zip(*lead, strict=True)
    ]
    rows.append(("p, that the ratio makes no difference to this", *(f"{own[0]['p_by_ratio']:.2g}" for own in lead)))
    rows.append(("SPAM's centres against PAM's, below ratio 1", *(estimate_text(own[0]) for own in centres)))
    return [dict(zip(["effect", "accuracy", "MSE"], row, strict=True)) for row in rows]


def under_noise(cube) -> list[dict]:
    rows = []
    for ratio in (0.2, 1):
        lead = by_metric(cube, {"learner": "rbfn", "ratio": ratio}, reference="learner=knn", by="noise_rate")
        for pair in zip(*lead, strict=True):
            rows.append((ratio, f"{pair[0]['noise_rate']:g}", *map(estimate_text, pair)))
        rows.append((ratio, "p", *(f"{own[0]['p_by_noise_rate']:.2g}" for own in lead)))
    return [dict(zip(["ratio", "noise rate", "accuracy", "MSE"], row, strict=True)) for row in rows]


def second_paper(cube) -> list[dict]:
    rows = []
    for metric in ("mae", "mse"):
        table = sweep.effects(cube, metric, reference="learner=knn", by="noise")
        for noise, own in table.groupby("noise", sort=False):
            found = {row["level"]: estimate_text(row) + MARKS.get(row["verdict"], "") for row in own.to_dict("records")}
            rows.append({"metric": metric, "noise": noise} | found)
    return rows


def cost_of_noise(cube) -> list[dict]:
    rows = []
    for level, reference in (("gaussian", "none"), ("hubness", "gaussian")):
        table = sweep.effects(cube, "mae", {"noise_model": level}, reference={"noise_model": reference}, by="learner")
        found = {row["learner"]: estimate_text(row) + MARKS.get(row["verdict"], "") for row in table.to_dict("records")}
        rows.append({"noise": level, "against": reference} | found | {"p": f"{table['p_by_learner'][0]:.2g}"})
    return rows


def shares(cube) -> list[dict]:
    table = sweep.effects(cube, shares=True).pivot(index="metric", columns="factor", values="share")
    order = ["noise", "learner", "ratio", "selector", "interactions"]
    return [{"metric": metric} | {name: f"{row[name]:.0%}" for name in order} for metric, row in table.iterrows()]


def main(rbfn_vs_knn: str, full: str, hubs: str) -> None:
    for table in (first_paper(rbfn_vs_knn), under_noise(full), shares(full), second_paper(hubs), cost_of_noise(hubs)):
        show(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
