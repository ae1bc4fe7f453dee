"""Follow the files in a process of its own, so that its work never holds a page up."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import aerosource
from aerosource import clock
from aerosource.api.run import CaughtUp, Following, Message, News
from aerosource.errors import InputError, ServerError
from aerosource.process import collect_seldom
from aerosource.times import Seconds
from aerosource_models.progress import OnProgress

ERRORS_KEPT = 5  # of a station
STOP_WITHIN = 10  # s


class Follower:
    """It keeps what the pages say of the run: its `progress`, its `errors`, and why it has `stopped`."""

    def __init__(
        self, settings: Path, store: str | None, on_progress: OnProgress, on_news: Callable[[News], None]
    ) -> None:
        self.progress: tuple[str, int, int] | None = None
        self.errors: dict[str | None, list[tuple[Seconds, str]]] = {}  # by station, with their times
        self.stopped = ""
        self._on_progress, self._on_news = on_progress, on_news
        self._stopping = False
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe(duplex=False)
        self._child = context.Process(target=_follow, args=(settings, store, theirs))
        self._child.start()
        theirs.close()
        threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        self._stopping = True
        self._child.terminate()
        self._child.join(STOP_WITHIN)
        self._child.kill()

    def _listen(self) -> None:
        cause = "its process has ended"
        with suppress(EOFError, OSError):
            while True:
                match self._pipe.recv():
                    case str() as cause:
                        pass
                    case (phase, done, total):
                        self.progress = (phase, done, total) if done < total else None
                        self._on_progress(phase, done, total)
                    case news:
                        self._note(news)
                        self._on_news(news)
        self.progress = None
        if not self._stopping:
            self.stopped = f"the files are no longer followed: {cause}"
            self._on_news(Message(None, "error", self.stopped))

    def _note(self, news: News) -> None:
        if isinstance(news, CaughtUp | Following):
            self.progress = None
        if isinstance(news, Message) and news.level == "error":
            last_line = news.text.strip().rpartition("\n")[2]  # of a traceback
            earlier = self.errors.get(news.station, [])[1 - ERRORS_KEPT :]
            self.errors[news.station] = [*earlier, (clock.now(), last_line)]


def _follow(settings: Path, store: str | None, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console gets it too, and decides
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    collect_seldom()
    try:
        with aerosource.open_network(settings, store) as network:
            network.run(follow=True, on_progress=lambda *step: pipe.send(step), on_news=pipe.send)
    except (InputError, ServerError) as error:
        pipe.send(str(error))
    except (KeyboardInterrupt, BrokenPipeError, aerosource.RunError):
        pass


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
