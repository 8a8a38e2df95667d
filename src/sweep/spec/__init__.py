"""From a TOML file, a preset or a dict to a checked spec with every label spelled out."""
