"""The environment of a process that computes blocks: there is one for each core, so it gets one thread."""

_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
ONE_THREAD = dict.fromkeys(_SETTINGS, "1")
