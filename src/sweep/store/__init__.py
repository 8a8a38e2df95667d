"""The cube in Zarr: its layout, its writers and its readers."""
