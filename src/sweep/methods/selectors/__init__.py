"""Selectors pick the prototypes. A new one is a file here and a line in the table."""

from sweep.methods.selectors import (
    condensing,
    drop3,
    editing,
    herding,
    insight,
    kcenter,
    kmeans,
    local_sets,
    lvq,
    ols,
    pam,
    rsp3,
    sample,
    spam,
)
from sweep.methods.selectors.base import Selector
from sweep.methods.selectors.per_class import with_budgets

SELECTORS: dict[str, Selector] = {
    "pam": with_budgets(pam.PAM),
    "spam": spam.SPAM,
    "random": with_budgets(sample.RANDOM),
    "none": sample.NONE,
    "insight": insight.INSIGHT,
    "ols": ols.OLS,
    "kcenter": with_budgets(kcenter.KCENTER),
    "herding": with_budgets(herding.HERDING),
    "kmeans": kmeans.KMEANS,
    "lvq": lvq.LVQ,
    "enn": editing.ENN,
    "renn": editing.RENN,
    "allknn": editing.ALLKNN,
    "tomek": editing.TOMEK,
    "lssm": local_sets.LSSM,
    "cnn": condensing.CNN,
    "fcnn": condensing.FCNN,
    "drop3": drop3.DROP3,
    "icf": local_sets.ICF,
    "lsbo": local_sets.LSBO,
    "regenn": editing.REGENN,
    "regcnn": condensing.REGCNN,
    "drop3re": drop3.DROP3RE,
    "rsp3": rsp3.RSP3,
    "sample": sample.SAMPLE,
    "clean": sample.CLEAN,
}
FILTERS = {name: selector for name, selector in SELECTORS.items() if selector.chooses_size}
