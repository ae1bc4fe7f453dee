"""Print a run's news as it comes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from aerosource.api.run import CaughtUp, Following, LibraryInUse, Message, News, RunError
from aerosource.api.station_group import StationGroup
from aerosource.cli.terminal import Meter, meter, say, warn

LIBRARY_NOTES_SHOWN = 2


def run_and_print(stations: StationGroup, once: bool, time_limit: float) -> int:
    """Return the exit status. That of a run which follows the files, and is told to stop, is 0."""
    with closing(NewsPrinter()) as printer:
        if once:
            try:
                stations.run(time_limit=time_limit, on_progress=printer.progress, on_news=printer.news)
            except RunError as error:  # its errors have been printed as news
                return 2 if error.only_input else 1
            return 0
        with suppress(KeyboardInterrupt, RunError), stop_on_signals(interrupt=True) as stop:
            stations.run(
                follow=True,
                stop=stop,
                time_limit=time_limit,
                on_progress=printer.progress,
                on_news=printer.news,
            )
    return 0


@contextmanager
def stop_on_signals(interrupt: bool) -> Iterator[threading.Event]:
    """An event that SIGTERM and Ctrl-C set. With `interrupt`, they also raise KeyboardInterrupt."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        stop.set()  # Python drops the exception if it lands in a finaliser
        if interrupt:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop


class NewsPrinter:
    """A progress bar lasts until its work is done, or until there is a line to print."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._meter: Meter | None = None

    def close(self) -> None:
        self._stack.close()
        self._meter = None

    def progress(self, what: str, done: int, total: int) -> None:
        station = what.rpartition(": ")[0]
        if done < total:
            self._meter = self._meter or self._stack.enter_context(meter())
            self._meter.update(what, done, total, station)
        elif self._meter and self._meter.finish(station):
            self.close()

    def news(self, news: News) -> None:
        self.close()
        match news:
            case CaughtUp():
                counts = f"{news.new_readings:,} new readings, {news.results_written:,} results written"
                if news.newest_hour is None:
                    say(f"{news.station}: {counts}; {news.why_no_library}")
                else:
                    say(f"{news.station}: {counts}; newest hour {news.newest_hour:%Y-%m-%dT%H:%M:%SZ}")
            case LibraryInUse():
                say(f"  library {news.version}: {', '.join(news.sources)}")
                for note in news.notes[:LIBRARY_NOTES_SHOWN]:
                    say(f"  {note}")
            case Message(level="note"):
                say(f"  {news.text}" if news.station else news.text)
            case Message():
                warn(f"{news.station}: {news.text}" if news.station else news.text, news.level)
            case Following():
                say("Following the files; Ctrl-C stops.")
