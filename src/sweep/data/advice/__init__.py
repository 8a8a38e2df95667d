"""What a user is told about a dataset: its description, warnings, and suggested keys. No result depends on it."""
