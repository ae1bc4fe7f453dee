"""Measure a netCDF-4 file before it is loaded. Its variables can declare any size, and hold nothing."""

import math
from pathlib import Path
from typing import BinaryIO

from aerosource.errors import InputError
from aerosource.text import check_cells, check_length, check_size

# A small file may declare this many entries along a dimension, and this many chunks of a variable. HDF5 needs
# some 4 kB for each chunk while it reads. A larger file may declare as many as it could hold.
FREELY_DECLARED = 50_000
CHUNK_BYTES = 16  # the least that a chunk takes in a file which holds it


def check_declared(path: Path, file: BinaryIO) -> None:
    """Refuse the file if its variables are past a limit. No value is read."""
    import h5py

    size, cells, unpacked = path.stat().st_size, 0, 0
    with h5py.File(file, "r") as content:
        for name, variable in content.items():
            if not isinstance(variable, h5py.Dataset) or not variable.size:
                continue
            if variable.external or variable.is_virtual:
                raise InputError(f"{path}: the values of '{name:.40}' are in other files, which are not read")
            length, chunk = max(variable.shape, default=1), variable.chunks or variable.shape
            chunks = math.prod(-(-whole // step) for whole, step in zip(variable.shape, chunk, strict=True))
            check_length(path, length, f"entries along '{name:.40}'")
            for count, of, room in ((length, "entries", size), (chunks, "chunks", size // CHUNK_BYTES)):
                if count > max(FREELY_DECLARED, room):
                    raise InputError(
                        f"{path}: '{name:.40}' declares {count:,} {of}, which is more than the limit of "
                        f"{FREELY_DECLARED:,} and more than the file can hold; download it again"
                    )
            cells += variable.size
            unpacked += chunks * math.prod(chunk) * variable.dtype.itemsize  # a chunk is unpacked whole
    check_cells(path, cells)
    check_size(path, unpacked)
