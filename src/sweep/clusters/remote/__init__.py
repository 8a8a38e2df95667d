"""Clusters whose workers may be on other machines, and so are checked before they get work."""
