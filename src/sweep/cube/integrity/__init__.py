"""Digests, which show whether the files of a cell belong together, and the checks that use them."""
