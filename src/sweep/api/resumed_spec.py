"""Which spec `resume` continues: the latest, and in a trimmed copy only as far as the copy has its labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sweep.cube.manifest import TRIMMED, Manifest
from sweep.errors import InputError
from sweep.schema import DIMENSIONS
from sweep.spec.load import Spec


def run_to_resume(manifest: Manifest, parse: Callable[[dict[str, Any]], Spec]) -> tuple[dict[str, Any], Spec]:
    """An entry of the log, and its spec. In a trimmed copy, a spec of which nothing is left gives way to an earlier."""
    if not manifest.runs[-1].get(TRIMMED):
        return manifest.runs[-1], parse(manifest.runs[-1])
    names = {axis: {label["label"] for label in manifest.labels[axis]} for axis in DIMENSIONS}
    for entry in reversed(manifest.runs):
        spec = parse(entry)
        axes: dict[str, Any] = {
            "sources": [source for source in spec.sources if source.name in names["dataset"]],
            "splits": [split for split in spec.splits if split.label in names["split"]],
            "ratios": [ratio for ratio in spec.ratios if ratio in names["ratio"]],
            "algorithms": [algorithm for algorithm in spec.algorithms if algorithm.label in names["algorithm"]],
            "noises": [noise for noise in spec.noises if noise.label in names["noise"]],
        }
        if all(axes.values()):
            return entry, replace(spec, **axes)
    raise InputError("None of the specs in this trimmed copy asks for any of its cells now. Use `sweep run SPEC`.")
