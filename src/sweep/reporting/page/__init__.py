"""The report: its findings, its HTML page and the files beside it."""
