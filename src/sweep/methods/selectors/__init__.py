"""Selectors pick the prototypes. A new one is a file here and a line in the table."""

from sweep.methods.selectors import insight, kmeans, lvq, ols, pam, rsp3, sample, spam
from sweep.methods.selectors.base import Selector

SELECTORS: dict[str, Selector] = {
    "pam": pam.PAM,
    "spam": spam.SPAM,
    "random": sample.RANDOM,
    "none": sample.NONE,
    "insight": insight.INSIGHT,
    "ols": ols.OLS,
    "kmeans": kmeans.KMEANS,
    "lvq": lvq.LVQ,
    "rsp3": rsp3.RSP3,
    "sample": sample.SAMPLE,
    "clean": sample.CLEAN,
}
FILTERS = {name: selector for name, selector in SELECTORS.items() if selector.chooses_size}
