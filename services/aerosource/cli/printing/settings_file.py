"""The questions of `aerosource init`, and what it says of the file that it wrote."""

import shlex
import textwrap

import tomlkit
import typer

from aerosource.api.setup.settings_file import Assumption, SettingsWritten
from aerosource.cli.terminal import say, warn

LONGEST_NOTE = 300  # characters; the settings file has the whole note


def ask_user(station: str, assumption: Assumption, mistake: str) -> str:
    if mistake:
        warn(mistake)
    question = (
        f"{assumption.instrument or station}: {assumption.key}? "
        f"({assumption.reason}; Enter assumes {assumption.value})"
    )
    answer: str = typer.prompt(question, default="", show_default=False)
    return answer.strip()


def show_settings(written: SettingsWritten) -> None:
    for text in written.warnings:
        warn(text)
    say(f"Wrote {written.path}", "bold")
    say(f"station {written.station}")
    _show_assumed(written, None)
    for instrument in written.instruments:
        files = instrument.files[0] if len(instrument.files) == 1 else f"{len(instrument.files)} patterns"
        say(f"{instrument.name}: {instrument.format}, {files}")
        _show_assumed(written, instrument.name)
        for note in instrument.notes:
            say(f"  {textwrap.shorten(note, LONGEST_NOTE, placeholder=' …')}")
    if written.other_stations:
        say(f"The files are of several sites. Likewise: {', '.join(written.other_stations)}")
        say("Give each station its own clock and timezone.", "yellow")
    say(f"Correct what was assumed, then run: aerosource check {shlex.quote(str(written.path))}")


def _show_assumed(written: SettingsWritten, instrument: str | None) -> None:
    for each in written.assumed:
        if each.instrument == instrument:
            say(f"  assumed {each.key} = {tomlkit.item(each.value).as_string()}: {each.reason}", "yellow")
