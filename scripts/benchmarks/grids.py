"""The grids that sweep and its peers both run."""

CLASSES = ["dermatology", "glass", "heart", "wdbc", "wine", "yeast"]
NUMBERS = ["autoMPG8", "baseball", "forestFires", "machineCPU", "stock", "treasury"]
REPEATS, RATIOS, KS, RATES = 10, [0.2, 0.4, 0.6, 0.8, 1.0], [1, 3, 5], [0.0, 0.1, 0.2, 0.3, 0.4]
HUB_KS, HUB_RATES = [1, 3, 5, 10, 20], [0.1, 0.2, 0.3]


def keel_spec(repeats=REPEATS):
    return f"""
ratios = {RATIOS}
datasets = [{", ".join(f"{{ name = {name!r} }}" for name in CLASSES + NUMBERS)}]
splits = {{ repeats = {repeats}, stratify = false }}
algorithms = [
  {{ learner = "rbfn", selector = "pam" }},
  {{ learner = "knn", selector = "pam", k = {KS}, weights = "auto" }},
]
noise = [{{ model = "none" }}, {{ model = "hubness", rate = {RATES[1:]} }}]
"""


def hub_spec(dataset):
    return f"""
datasets = [{dataset}]
splits = {{ kind = "kfold", folds = 10 }}
algorithms = [{{ learner = ["knn", "ecknn", "ewknn", "ewcknn"], k = {HUB_KS} }}]
noise = [{{ model = "none" }}, {{ model = ["gaussian", "hubness"], rate = {HUB_RATES} }}]
"""
