"""The program's process: `aerosource`, or `python -m aerosource`."""

import os

from aerosource.cli.main import main
from aerosource.process import collect_seldom

# When it is loaded, BLAS starts a thread for each of the host's cores, whatever the container's limit.
BLAS_THREADS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"


def program() -> None:
    for name in BLAS_THREADS:
        os.environ.setdefault(name, "1")
    collect_seldom()
    main()


if __name__ == "__main__":
    program()
