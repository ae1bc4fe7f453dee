"""Measure a netCDF-4 file before it is loaded. Its variables can declare any size, and hold nothing."""

import math
from pathlib import Path
from typing import BinaryIO

from aerosource.errors import InputError
from aerosource.text import check_cells, check_length, check_size

MOST_CHUNKS = 50_000  # of one variable in a small file; HDF5 needs some 4 kB for each while it reads
CHUNK_BYTES = 16  # the least that a chunk takes in a file which holds it


def check_declared(path: Path, file: BinaryIO) -> None:
    """Refuse the file if its variables are past a limit. No value is read."""
    import h5py

    cells = unpacked = 0
    with h5py.File(file, "r") as content:
        for name, variable in content.items():
            if not isinstance(variable, h5py.Dataset) or not variable.size:
                continue
            if variable.external or variable.is_virtual:
                raise InputError(f"{path}: the values of '{name:.40}' are in other files, which are not read")
            check_length(path, max(variable.shape, default=1), f"entries along '{name:.40}'")
            chunk = variable.chunks or variable.shape
            chunks = math.prod(-(-size // step) for size, step in zip(variable.shape, chunk, strict=True))
            if chunks > max(MOST_CHUNKS, path.stat().st_size // CHUNK_BYTES):
                raise InputError(
                    f"{path}: '{name:.40}' declares {chunks:,} chunks, which is more than the limit of "
                    f"{MOST_CHUNKS:,} and more than the file can hold; download it again"
                )
            cells += variable.size
            unpacked += chunks * math.prod(chunk) * variable.dtype.itemsize  # a chunk is unpacked whole
    check_cells(path, cells)
    check_size(path, unpacked)
