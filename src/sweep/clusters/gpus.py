"""One GPU for each worker. Its child processes inherit the choice."""

import os
import sys
from typing import Any

from sweep.errors import InputError

# How a launcher tells its workers how many GPUs they share.
N_GPUS = "SWEEP_GPUS"
VISIBLE = "CUDA_VISIBLE_DEVICES"


def granted_gpus(count: int) -> list[str]:
    """Of those that the batch system or the user has left visible, which Grid Engine names in a variable of its own."""
    variable = next((name for name in (VISIBLE, "SGE_HGR_gpu") if name in os.environ), None)
    if variable is None:
        return [str(number) for number in range(count)]
    devices = os.environ[variable].replace(",", " ").split()
    devices = [device.removeprefix("gpu") for device in devices if device not in ("-1", "NoDevFiles")]
    if len(devices) < count:
        raise InputError(f"The cluster file has gpus = {count}, but {variable} is {os.environ[variable]!r}.")
    return devices[:count]


def take_gpu(worker_number: int) -> None:
    """Workers that outnumber the GPUs share them evenly."""
    if count := int(os.environ.pop(N_GPUS, 0)):
        os.environ[VISIBLE] = granted_gpus(count)[worker_number % count]


def dask_setup(worker: Any) -> None:
    """Dask calls this in a launched worker, whose name is JOB or JOB-NUMBER."""
    try:
        take_gpu(int(worker.name.partition("-")[2] or 0))
    except InputError as error:
        sys.exit(str(error))  # Dask would log an exception, and go on
