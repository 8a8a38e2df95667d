"""`stepping_writer.py SCRIPT STORE` begins a run, then commits one block for each line of its input."""

import pickle
import sys
from pathlib import Path

from sweep.errors import RunError
from sweep.store import layout
from sweep.store.inspection import inspect_cube
from sweep.store.writer import Writer

if __name__ == "__main__":
    layout.CELL_VARIABLES, shape, entry, target, blocks = pickle.loads(Path(sys.argv[1]).read_bytes())
    writer = Writer.open(sys.argv[2], shape, entry)
    writer.begin(inspect_cube(writer.storage, writer.manifest, False), target, True)
    print("begun", flush=True)
    for results, _ in zip(blocks, sys.stdin, strict=False):
        try:
            writer.commit([results])
            print("committed", flush=True)
        except RunError as error:
            print(error, flush=True)
    writer.close()
    print("closed", flush=True)
