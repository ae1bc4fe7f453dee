"""Work off several stations' long backlogs at once, each in a process of its own."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue

from aerosource import clock
from aerosource.api.running.station_turns import StationTurns
from aerosource.runner.child import TaskFailedError
from aerosource.runner.helpers import LEAST_BACKLOG, Helpers, work_off
from aerosource_models.parallel import usable_cores

_News = tuple[tuple[str, int, int], int]  # as `work_off` reports it


def work_off_backlogs(location: str, stations: Sequence[StationTurns]) -> None:
    """Each station's own turn must follow. It does whatever is left, and tells the outcome."""
    if min(usable_cores(), len(stations)) < 2:
        return
    behind = [each for each in stations if each.read_files() >= LEAST_BACKLOG]
    if len(behind) < 2:
        return
    news, cores = SimpleQueue[tuple[str, _News]](), max(usable_cores() // len(behind), 1)
    written = Counter[str]()

    def pass_on(name: str, own: _News) -> None:
        news.put((name, own))

    with closing(Helpers(min(usable_cores(), len(behind)))) as helpers:
        tasks = {
            each: helpers.submit(
                partial(
                    work_off,
                    location,
                    each.name,
                    each.runner.stored.settings,
                    float(clock.now()) - time.time(),
                    cores,
                ),
                partial(pass_on, each.name),
            )
            for each in behind
        }
        while tasks:
            for turns in [each for each, task in tasks.items() if task.done() and news.empty()]:
                try:
                    written[turns.name] = tasks.pop(turns).result()
                except TaskFailedError as error:
                    cause = str(error).strip().splitlines()[-1]
                    turns.warn(f"a helper failed, so this process does the rest of its work: {cause}")
                turns.runner.stored.revisions_written += written[turns.name]
                turns.finish_progress()
            with suppress(Empty):
                name, (step, written[name]) = news.get(timeout=0.05)
                next(each for each in behind if each.name == name).show_progress(*step)
