"""Work off several stations' long backlogs at once, each in a process of its own."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue

from aerosource import clock
from aerosource.api.running.station_turns import StationTurns
from aerosource.runner.child import TaskFailedError
from aerosource.runner.helpers import LEAST_BACKLOG, Helpers, work_off
from aerosource_models.parallel import usable_cores


def work_off_backlogs(location: str, stations: Sequence[StationTurns]) -> None:
    """Each station's own turn must follow. It does whatever is left, and tells the outcome."""
    if min(usable_cores(), len(stations)) < 2:
        return
    behind = [each for each in stations if each.read_files() >= LEAST_BACKLOG]
    if len(behind) < 2:
        return
    news, cores = SimpleQueue[tuple[str, tuple[str, int, int]]](), max(usable_cores() // len(behind), 1)

    def pass_on(name: str, step: tuple[str, int, int]) -> None:
        news.put((name, step))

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
                with suppress(TaskFailedError):
                    turns.runner.stored.revisions_written += tasks.pop(turns).result()
                turns.finish_progress()
            with suppress(Empty):
                name, step = news.get(timeout=0.05)
                next(each for each in behind if each.name == name).show_progress(*step)
