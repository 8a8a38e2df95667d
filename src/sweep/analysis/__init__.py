"""From a cube in memory to tables. A table's remarks are in its `attrs["notes"]`."""
