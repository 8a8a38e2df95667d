"""Writing a new cube from the cells of others. `copier.py` has the steps in order."""
