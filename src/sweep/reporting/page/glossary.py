"""Each algorithm, noise setting and metric in words, for a reader who has not seen the spec."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sweep.cell_table.measures import Measure
from sweep.methods.learners import LEARNERS
from sweep.methods.method import Method
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS

_K_NEAREST = re.compile(r"^k nearest neighbours|\bkNN\b")
_FINGERPRINT = re.compile(r"#[0-9a-f]+$")  # of an object from Python


def algorithm_in_words(definition: dict[str, Any]) -> str:
    """Its learner first, then the stages before it in the order in which they apply."""
    tune = definition.get("tune", {})
    name, params = definition["learner"], dict(definition["params"])
    learner = _description(LEARNERS, name)
    if name in LEARNERS and "k" not in tune and _K_NEAREST.search(learner):
        learner = _K_NEAREST.sub(f"{params.pop('k', LEARNERS[name].defaults['k'])}-NN", learner)
    sentences = [learner + _with(params)]
    if inputs := definition.get("inputs"):
        sentences.append("It gets the distances" if inputs == "distances" else f"It gets the {inputs} inputs")
    if space := definition.get("space"):
        sentences.append(f"Space: {'; '.join(_space(space))}")
    if "filter" in definition:
        sentences.append(f"Filter: {_method(SELECTORS, *definition['filter'])}")
    sentences.append(f"Prototypes: {_method(SELECTORS, definition['selector'], definition['selector_params'])}")
    if tune:
        grid = "; ".join(f"{key} from {', '.join(map(_value, values))}" for key, values in tune.items())
        metrics = " or ".join(definition.get("tune_metric", ()))
        sentences.append(f"Tuned on inner folds{metrics and f' by {metrics}'}: {grid}")
    return ". ".join(sentences) + "."


def noise_in_words(definition: dict[str, Any]) -> str:
    rate = {"rate": definition["rate"]} if definition["rate"] else {}
    return f"{_description(NOISE_MODELS, definition['model'])}{_with(rate | definition['params'])}."


def metric_in_words(measure: Measure) -> str:
    source = "A variable of the cube" if measure.function is None else "The authors' own function"
    direction = "More" if measure.sign() > 0 else "Less"
    return f"{measure.metric.description if measure.metric else source}. {direction} is better."


def _space(space: dict[str, Any]) -> Iterator[str]:
    if scale := space.get("scale"):
        yield "unscaled inputs" if scale == "none" else f"inputs scaled by {scale}"
    if transform := space.get("transform"):
        yield f"inputs transformed by {_method({}, *transform)}"
    if distance := space.get("distance"):
        yield f"{_method({}, *distance)} distance"
    if reduction := space.get("hubness_reduction"):
        yield _method(REDUCTIONS, *reduction)


def _description(family: Mapping[str, Method], name: str) -> str:
    return family[name].description if name in family else _FINGERPRINT.sub("", name)


def _method(family: Mapping[str, Method], name: str, params: Mapping[str, Any]) -> str:
    """As part of a sentence."""
    text = _description(family, name)
    if name in family and not text[1].isupper():
        text = text[0].lower() + text[1:]
    return text + _with(params)


def _with(params: Mapping[str, Any]) -> str:
    return f", with {', '.join(f'{key} = {_value(value)}' for key, value in params.items())}" if params else ""


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
