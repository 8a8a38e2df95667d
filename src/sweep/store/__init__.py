"""The cube in Zarr: its layout, its one writer and its readers."""
