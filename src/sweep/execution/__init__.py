"""Planning a run, fanning it out over Dask and collecting its results."""
