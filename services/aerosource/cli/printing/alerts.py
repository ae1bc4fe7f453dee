"""Print what the `alerts` commands found."""

from pathlib import Path

from aerosource.api.alerts import Alerts, Backtest, RouteTest, SilencePeriod
from aerosource.cli.terminal import say, show, warn
from aerosource.outputs.document import TextTable, time_text


def print_test(test: RouteTest) -> None:
    for route, error in test.errors.items():
        if error:
            warn(error, "error")
        else:
            say(f"{route}: sent")
    for warning in test.warnings:
        warn(warning)


def print_backtest(backtest: Backtest, out: Path | None) -> None:
    rows = [
        [time_text(each["time"]), each["route"], each["text"]]
        for each in backtest.messages.to_dict("records")
    ]
    if rows:
        show(TextTable(["Time", "Route", "Message"], rows))
    for route, count in backtest.counts.items():
        rate = backtest.per_week[route]
        decimals = 2 if 0 < rate < 0.1 else 1
        say(f"{route}: {count} messages in {backtest.days} days, or {rate:.{decimals}f} a week")
    if out:
        say(f"{out}: {len(rows):,} rows")


def print_silence(silence: SilencePeriod) -> None:
    what = f"faults of {silence.instrument}" if silence.instrument else "alerts"
    say(f"{silence.station}: {what} are held from {time_text(silence.start)} to {time_text(silence.end)}")


def print_silences_and_deliveries(alerts: Alerts) -> None:
    for each in alerts.silences().to_dict("records"):
        what = f"{each['instrument']} at {each['station']}" if each["instrument"] else each["station"]
        line = f"{what} is silenced from {time_text(each['start'])} to {time_text(each['end'])}"
        say(f"{line}: {each['reason']}" if each["reason"] else line)
    rows = [
        [
            time_text(each["raised"]),
            each["route"],
            each["alert"],
            each["state"],
            time_text(each["since"]),
            each["message"],
        ]
        for each in alerts.deliveries().to_dict("records")
    ]
    if rows:
        show(TextTable(["Raised", "Route", "Alert", "State", "Since", "Message"], rows))
    else:
        say("no alert in the last week" if alerts.routes else "there is no route, so nothing is sent")
    for warning in alerts.warnings:
        warn(warning)
