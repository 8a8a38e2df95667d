"""Layouts of results, and their formats. Needs neither Matplotlib nor SciPy, so that `query` starts quickly."""
