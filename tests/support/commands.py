"""Run a command in this process, for tests whose subject is what it prints, or its exit status."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

from typer.main import get_command

from aerosource.cli.main import main

built_once = cache(get_command)  # building the commands takes longer than many of them do


@dataclass
class Done:
    status: int
    text: str


def command(*words):
    output = io.StringIO()
    with (
        patch.object(sys, "argv", ["aerosource", *map(str, words)]),
        patch("typer.main.get_command", built_once),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as end:
            return Done(end.code or 0, output.getvalue())
    return Done(0, output.getvalue())


def says(station, *words):
    """What a command on the station's settings prints. It must succeed."""
    done = station(*words)
    assert done.status == 0, done.text
    return done.text
