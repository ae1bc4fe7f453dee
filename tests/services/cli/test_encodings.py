"""Output in an encoding that lacks a sign, such as µ, is still printed."""

import io
import json
import logging
from contextlib import closing

import pytest
from rich.console import Console
from typer.main import get_command

from aerosource.cli import terminal
from aerosource.cli.main import app, main
from aerosource.cli.printing.run import NewsPrinter
from aerosource.stream.logs import start_logging


def stream(encoding):
    """Strict, as Python opens standard output."""
    return io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)


def printed(monkeypatch, encoding, *words):
    monkeypatch.setattr("sys.stdout", output := stream(encoding))
    monkeypatch.setattr("sys.argv", ["aerosource", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code, words
    return output.buffer.getvalue().decode(encoding)


def commands(command, words=()):
    yield words
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*words, name))


@pytest.mark.parametrize("encoding", ["gbk", "cp932", "ascii"])
def test_a_commands_tables_and_lines(data, monkeypatch, encoding):
    config = data.parent / "cases" / "check-gbk-output" / "network.toml"
    assert r"\xb5g/m" in printed(monkeypatch, encoding, "check", config)


def test_the_help_of_every_command(monkeypatch):
    monkeypatch.setattr("aerosource.cli.main.app", built := get_command(app))  # once, and not for each
    for words in commands(built):
        assert "Usage" in printed(monkeypatch, "ascii", *words, "--help")


def test_the_progress_bar(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_err", Console(file=(output := stream("gbk")), force_terminal=True))
    with terminal.meter() as meter:
        meter.update("台中", 1, 2)
    assert "台中" in output.buffer.getvalue().decode("gbk")


def test_stations_that_run_side_by_side_have_a_bar_each(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_err", Console(file=(output := stream("utf-8")), force_terminal=True))
    with closing(NewsPrinter()) as printer:
        for station, done in (("north", 1), ("south", 1), ("east", 1), ("south", 2)):
            printer.progress(f"{station}: issuing, days", done, 2)
    last = output.buffer.getvalue().decode().rpartition("north")[2]
    assert ("east" in last, "south" in last) == (True, False)


def test_the_services_log_stays_json(monkeypatch, request):
    monkeypatch.setattr("sys.stderr", output := stream("ascii"))
    monkeypatch.setattr(logging.root, "handlers", [])
    request.addfinalizer(lambda: logging.captureWarnings(False))
    request.addfinalizer(lambda: logging.getLogger("aerosource").setLevel(logging.NOTSET))
    start_logging("worker")
    logging.getLogger("aerosource.stream").warning("5 µg/m³ at 台中")
    assert json.loads(output.buffer.getvalue())["message"] == "5 µg/m³ at 台中"
