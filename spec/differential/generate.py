"""generate.py FOLDER SEED [OP...]: writes the cases that replay.lua runs, by default all."""

import multiprocessing
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import torch

import algebra
import elementwise
import indexing
import reductions
from cases import Cases
from expected import tally

GENERATORS = {
    op: generator
    for family in (algebra, reductions, indexing, elementwise)
    for op, generator in family.GENERATORS.items()
}


def generate(folder, seed, op):
    # Overflow, NaN and empty reductions are the point.
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    torch.set_num_threads(1)
    tally.clear()
    cases = Cases(op, seed)
    try:
        GENERATORS[op](cases)
    except Exception as error:
        error.add_note(f"in case {len(cases.lines) + 1} of {op}, seed {seed}")
        raise
    cases.write(folder)
    return len(cases.lines), tally["confirmed"]


def main(folder, seed, *ops):
    folder, ops = Path(folder), ops or list(GENERATORS)
    folder.mkdir(parents=True, exist_ok=True)
    workers = min(len(os.sched_getaffinity(0)), 8)
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        counts = pool.starmap(generate, [(folder, int(seed), op) for op in ops], chunksize=1)
    total, confirmed = map(sum, zip(*counts))
    summary = (
        f"seed {seed}: {total} cases from NumPy {np.__version__},"
        f" {confirmed} of them confirmed by PyTorch {torch.__version__}"
    )
    # Last, so that it stands for a whole set.
    (folder / "index").write_text("\n".join([summary, *sorted(GENERATORS)]) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
