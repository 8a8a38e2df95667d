"""Writing a new cube from the cells of others. `execution/copying.py` has the steps in order."""
