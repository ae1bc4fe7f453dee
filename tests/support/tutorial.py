"""Follow the manual's tutorial, which begins with the demo."""

import re
import shlex
from pathlib import Path

import aerosource
from support.commands import command
from support.scorecards import try_only_short_gaps

TUTORIAL = (Path(__file__).parents[2] / "docs" / "guide" / "tutorial.md").read_text()


def with_one_bayesian_refit(*args, write=aerosource.write_demo, **options):
    """Refits are slow, and no test reads `valley`'s."""
    path = write(*args, **options)
    quick = "[stations.valley]\nbayesian_days = 0\nwindow_runs = 10"
    path.write_text(path.read_text().replace("[stations.valley]", quick))
    return path


def follow_the_tutorial(monkeypatch):
    """Save its files and run its commands. Return what each command last printed."""
    said = {}
    monkeypatch.setattr(aerosource, "write_demo", with_one_bayesian_refit)
    try_only_short_gaps(monkeypatch)
    for name, kind, block in re.findall(r"(?:`(\S+)`:\n\n)?```(toml|sh)\n(.*?)```", TUTORIAL, re.DOTALL):
        if kind == "toml":
            Path(name).write_text(block)
            continue
        for program, *words in map(shlex.split, block.splitlines()):
            if program == "cd":
                monkeypatch.chdir(*words)
                continue
            assert program == "aerosource"
            done = command(*words)
            assert done.status == 0, done.text
            said[words[0]] = said[" ".join(words[:2])] = done.text
    return said
