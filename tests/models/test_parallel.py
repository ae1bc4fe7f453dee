import builtins
import io
import os
import threading
import time

import pytest

from aerosource import __main__
from aerosource_models.parallel import on_all_cores, usable_cores

V1 = "/sys/fs/cgroup/cpu/cpu.cfs_"


@pytest.mark.parametrize(
    ("cgroup", "affinity", "threads"),
    [
        ({"/sys/fs/cgroup/cpu.max": "150000 100000"}, 64, 2),
        ({f"{V1}quota_us": "25000", f"{V1}period_us": "100000"}, 64, 1),
        ({"/sys/fs/cgroup/cpu.max": "max 100000"}, 3, 3),
    ],
    ids=["cgroup v2", "cgroup v1", "affinity"],
)
def test_a_pool_keeps_to_the_containers_limit_on_a_host_of_64_cores(
    monkeypatch, request, cgroup, affinity, threads
):
    exists, opened = os.path.exists, open
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(affinity), raising=False)
    monkeypatch.setattr(
        os.path, "exists", lambda path: path in cgroup if "/cgroup/" in str(path) else exists(path)
    )
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *rest, **keys: (
            io.StringIO(cgroup[path]) if path in cgroup else opened(path, *rest, **keys)
        ),
    )
    usable_cores.cache_clear()
    request.addfinalizer(usable_cores.cache_clear)

    def work(_):
        time.sleep(0.005)
        return threading.get_ident()

    assert len(set(on_all_cores(work, range(12)))) <= usable_cores() == threads


def test_the_program_holds_blas_to_one_thread_before_it_is_loaded(monkeypatch):
    monkeypatch.setattr(os, "environ", {"MKL_NUM_THREADS": "4"})
    monkeypatch.setattr(__main__, "collect_seldom", lambda: None)
    seen = {}
    monkeypatch.setattr(__main__, "main", lambda: seen.update(os.environ))
    __main__.program()
    assert seen == {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "4", "OMP_NUM_THREADS": "1"}
