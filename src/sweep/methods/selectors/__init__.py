"""Selectors pick the K prototypes. A new one is a file here and a line in the table."""

from sweep.methods.selectors import pam, sample, spam
from sweep.methods.selectors.base import Selector

SELECTORS: dict[str, Selector] = {"pam": pam.PAM, "spam": spam.SPAM, "random": sample.RANDOM, "none": sample.NONE}
