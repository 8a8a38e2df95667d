"""From a cube in memory to the typed tables of `results`."""
