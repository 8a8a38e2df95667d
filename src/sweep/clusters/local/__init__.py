"""The default cluster: a scheduler in the driver's process, and worker processes on the same machine."""
