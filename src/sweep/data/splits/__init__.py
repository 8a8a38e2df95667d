"""Which rows are for training and which for testing."""

from sweep.data.splits.splitter import REVISIONS, Split, Splitter

__all__ = ["REVISIONS", "Split", "Splitter"]
