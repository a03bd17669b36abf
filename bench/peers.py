"""Times NumPy and PyTorch by the method of support/measure.lua.

Each line of the file given is `seconds<TAB>setup<TAB>statement`; each line printed is its time.
"""

import os
import sys
import timeit

# These hold an old OpenBLAS to a safe kernel, and would hold the peers back.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
import torch

RUNS = 5
GENERATOR = np.random.default_rng(0)


def sample(shape, dtype):
    """As support/inputs.lua makes them."""
    values = GENERATOR.random(shape)
    if dtype == "bool":
        return values < 0.5
    return (values * 0.9 + 0.05 if "float" in dtype else values * 100 + 1).astype(dtype)


def best(run_seconds, setup, statement):
    names = {"np": np, "torch": torch, "sample": sample, "rng": GENERATOR}
    exec(setup, names)
    timer = timeit.Timer(statement, globals=names)
    count = 1
    timer.timeit(1)
    while timer.timeit(count) < run_seconds / 2:
        count *= 2
    return min(timer.repeat(RUNS, count)) / count


np.seterr(all="ignore")
print(f"NumPy {np.__version__}, PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
with open(sys.argv[1], encoding="utf-8") as jobs:
    for job in jobs:
        seconds, setup, statement = job.rstrip("\n").split("\t")
        print(best(float(seconds), setup, statement))
