"""peers.py torch|cupy FILE: times that library for main.lua, by the method of support/measure.lua.

Each line of the file is `seconds<TAB>setup<TAB>statement`; each line printed is its time, or "-".
"""

import sys
import timeit

RUNS = 5


def torch_names():
    import torch

    # luatensor sums in float32 too.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False

    def sample(shape, dtype, place):
        if place == "cuda":
            return torch.rand(shape, dtype=getattr(torch, dtype), device="cuda")
        return torch.ones(shape, dtype=getattr(torch, dtype), pin_memory=place == "pinned")

    names = {"torch": torch, "sample": sample, "synchronize": torch.cuda.synchronize}
    return f"PyTorch {torch.__version__}", names


def cupy_names():
    import cupy
    import cupyx
    import numpy

    def sample(shape, dtype, place):
        if place == "cuda":
            return cupy.random.random(shape, dtype="float32").astype(dtype)
        values = (cupyx.empty_pinned if place == "pinned" else numpy.empty)(shape, dtype)
        values.fill(1)
        return values

    names = {"cp": cupy, "sample": sample, "synchronize": cupy.cuda.runtime.deviceSynchronize}
    return f"CuPy {cupy.__version__}", names


def best(run_seconds, setup, statement, names):
    exec(setup, names)
    timer = timeit.Timer(statement, globals=names)

    def run(count):
        start = timeit.default_timer()
        timer.timeit(count)
        names["synchronize"]()
        return timeit.default_timer() - start

    run(1)
    count = 1
    while run(count) < run_seconds / 2:
        count *= 2
    return min(run(count) for _ in range(RUNS)) / count


def main(library, path):
    try:
        version, names = {"torch": torch_names, "cupy": cupy_names}[library]()
        names["synchronize"]()
    except Exception as error:
        sys.exit(f"{library} cannot use CUDA under {sys.executable}, so it has no times: {error}")
    print(f"Beside {version}", file=sys.stderr)
    with open(path, encoding="utf-8") as jobs:
        for job in jobs:
            seconds, setup, statement = job.rstrip("\n").split("\t")
            try:
                time = best(float(seconds), setup, statement, dict(names)) if statement else "-"
            except Exception as error:
                time = "-"
                print(f"{version} failed on {statement}: {error}", file=sys.stderr)
            print(time, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
