"""peers.py FOLDER: checks the files that peers_spec.lua wrote there, and writes its own.

Both sides start from the bytes in DTYPE.raw. Each line printed names a check that passed.
"""

import json
import sys
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
import safetensors.torch
import torch

FOLDER = Path(sys.argv[1])
TEXTS = json.loads((FOLDER / "texts.json").read_text(encoding="utf-8"))

LAYOUTS = {
    "contiguous": lambda a: a,
    "fortran": lambda a: a.T,
    "permuted": lambda a: a.transpose(1, 2, 0),
    "stepped": lambda a: a[:, :, 1::2],
    "flipped": lambda a: a[:, ::-1],
    "expanded": lambda a: np.broadcast_to(a[:, :1], (4, 3, 6)),
    "inner": lambda a: a[1:3],
    "vector": lambda a: a.reshape(120),
    "scalar": lambda a: a.reshape(120)[7, ...],
    "empty": lambda a: a[:, :0],
    "deep": lambda a: a.reshape(1, 2, 1, 2, 1, 5, 1, 3, 1, 2, 1, 1, 1, 1, 1, 1),
}


def assert_same(expected, actual, context):
    assert (expected.dtype, expected.shape) == (actual.dtype, actual.shape), context
    assert expected.tobytes() == actual.tobytes(), context


def exchange_npy(dtype, views):
    for layout, view in views.items():
        ours = FOLDER / f"ours-{dtype}-{layout}.npy"
        assert_same(view, np.load(ours), ours)
        assert_same(view, np.load(ours, mmap_mode="r"), ours)
        np.save(FOLDER / f"theirs-{dtype}-{layout}.npy", view)
        swapped = view.byteswap().view(view.dtype.newbyteorder(">"))
        for version in (1, 2, 3):
            for order, array in (("little", view), ("big", swapped)):
                with open(FOLDER / f"theirs-{dtype}-{layout}-{order}-{version}.npy", "wb") as file:
                    np.lib.format.write_array(file, array, version=(version, 0))
    print(dtype, "npy")


def as_torch(dtype, view):
    tensor = torch.from_numpy(view.copy())
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def exchange_safetensors(dtype, views):
    ours = FOLDER / f"ours-{dtype}.safetensors"
    if dtype == "bfloat16":
        tensors = safetensors.torch.load_file(ours)
        assert all(t.dtype == torch.bfloat16 for t in tensors.values())
        loaded = {name: t.view(torch.uint16).numpy() for name, t in tensors.items()}
    else:
        loaded = safetensors.numpy.load_file(ours)
    assert loaded.keys() == views.keys()
    for layout, view in views.items():
        assert_same(view, loaded[layout], (ours, layout))
    tensors = {layout: as_torch(dtype, view) for layout, view in views.items()}
    safetensors.torch.save_file(tensors, FOLDER / f"theirs-{dtype}.safetensors")
    print(dtype, "safetensors")


mixed = {}
for raw in FOLDER.glob("*.raw"):
    base = np.fromfile(raw, "uint16" if raw.stem == "bfloat16" else raw.stem).reshape(4, 5, 6)
    all_views = {name: view(base) for name, view in LAYOUTS.items()}
    if raw.stem != "bfloat16":
        exchange_npy(raw.stem, all_views)
    exchange_safetensors(raw.stem, all_views)
    mixed[raw.stem] = as_torch(raw.stem, base[0, 0, :3])
safetensors.torch.save_file(mixed, FOLDER / "theirs-mixed.safetensors", {"format": "pt"})

with safetensors.safe_open(FOLDER / "ours-texts.safetensors", "numpy") as texts:
    assert texts.metadata() == {text: text for text in TEXTS}
    assert {name: texts.get_tensor(name).item() for name in texts.keys()} == {
        text: i for i, text in enumerate(TEXTS, 1)
    }
safetensors.numpy.save_file(
    {text: np.array(i, np.float32) for i, text in enumerate(TEXTS, 1)},
    FOLDER / "theirs-texts.safetensors",
    {text: text for text in TEXTS},
)
print("texts")

np.save(FOLDER / "objects.npy", np.array([{}, 1], object))
np.save(FOLDER / "records.npy", np.zeros(2, [("é", "f4"), ("重", "i2")]))
np.save(FOLDER / "complex.npy", np.zeros(2, np.complex64))
np.savez(FOLDER / "zip.npz", a=np.zeros(2))
float8 = torch.zeros(2, dtype=torch.float8_e4m3fn)
safetensors.torch.save_file({"w": float8}, FOLDER / "float8.safetensors")
