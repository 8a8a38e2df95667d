"""Figures. The only user of Matplotlib."""
