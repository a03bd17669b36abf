"""Times PyTorch for transfers.lua. For each WORK:NBYTES argument, prints it and its seconds."""

import sys
import time

RUN_SECONDS = 0.05
RUNS = 5


def best(work):
    """The method of bench/support/measure.lua."""

    def run(count):
        start = time.perf_counter()
        for _ in range(count):
            work()
        return time.perf_counter() - start

    run(1)
    count = 1
    while run(count) < RUN_SECONDS / 2:
        count *= 2
    return min(run(count) for _ in range(RUNS)) / count


def main():
    try:
        import torch
    except ImportError:
        sys.exit(f"PyTorch is not installed for {sys.executable}, so its column is empty")
    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use CUDA here, so its column is empty")
    print(f"Beside PyTorch {torch.__version__}", file=sys.stderr)
    for case in sys.argv[1:]:
        work, nbytes = case.split(":")
        source = torch.ones(int(nbytes) // 4, device="cpu" if work == "cuda" else "cuda")
        torch.cuda.synchronize()
        print(case, best(getattr(source, work)), flush=True)


if __name__ == "__main__":
    main()
