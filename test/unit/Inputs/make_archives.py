"""Writes the files that NumpyFilesTest.cpp reads into the folder given as the argument."""

import sys
import types
import zipfile
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
counts = np.arange(24).reshape(2, 3, 4)
arrays = {
    "plain": counts.astype("<f8"),
    "fortran": np.asfortranarray(counts.astype("<i2")),
    "swapped": np.asfortranarray(counts.astype(">f4")),
    "half": counts.astype("f2"),
    "scalar": np.array(True),
    "empty": np.zeros((0, 3), "u4"),
}
np.savez(folder / "stored.npz", **arrays)
np.savez_compressed(folder / "deflated.npz", **arrays)
# What cannot seek gets each entry's sizes and checksum after its data.
with open(folder / "streamed.npz", "wb") as file:
    np.savez(types.SimpleNamespace(read=None, write=file.write, flush=file.flush), **arrays)
zipfile.ZIP64_LIMIT = 16
np.savez(folder / "zip64.npz", **arrays)
for version in (1, 2, 3):
    with open(folder / f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, counts, (version, 0))
np.save(folder / "pickled.npy", np.array([None]))
np.save(folder / "complex.npy", np.array([1j]))
np.save(folder / "records.npy", np.zeros(2, [("a", "f8")]))
