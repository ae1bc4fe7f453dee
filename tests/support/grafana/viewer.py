"""Stands in for Grafana: from a dashboard's JSON to what each of its panels is given to draw.

The variables and the InfluxQL data source are imitated here. The rest is Grafana's own library, which
`display.cjs` runs.
"""

import base64
import json
import os
import re
import subprocess
import urllib.request
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd

VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::(\w+))?\}")
ALL, ON_TIME_RANGE_CHANGE = ["$__all"], 2


class Library:
    """Grafana's `@grafana/data`, in one Node process."""

    def __init__(self, tools):
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_name("display.cjs")],
            env=os.environ | {"NODE_PATH": str(tools / "node_modules")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.escape_regex = cache(lambda text: self.ask(escape=text))

    def ask(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["result"]


@dataclass
class Field:
    """`texts`, `colours` and `links` are those of each value, except in a graph."""

    name: str
    config: dict
    values: list
    texts: list
    colours: list
    links: list


@dataclass
class Shown:
    panel: dict
    frames: list  # of (query's letter, fields by name)

    def series(self):
        """Each series' value field, and its values by time with the nulls that make its gaps."""
        found = {}
        for _, fields in self.frames:
            time, field = fields.values()
            assert field.name not in found
            found[field.name] = (
                field,
                pd.Series(field.values, pd.to_datetime(time.values, unit="ms", utc=True)),
            )
        return found

    def columns(self, ref=None):
        (fields,) = [fields for each, fields in self.frames if ref in (None, each)]
        return fields

    def table(self, part="values", ref=None):
        return pd.DataFrame({name: getattr(field, part) for name, field in self.columns(ref).items()})


class View:
    """A dashboard, opened at a time range with some variables chosen as in its address."""

    def __init__(self, library, influxdb, database, dashboard, start, end, **chosen):
        self.library, self.influxdb, self.database, self.dashboard = library, influxdb, database, dashboard
        self.start, self.end = (int(each.timestamp() * 1000) for each in (start, end))
        self.values, self.options = {"__from": str(self.start), "__to": str(self.end)}, {}
        self.address = {}
        for variable in dashboard["templating"]["list"]:
            name, saved = variable["name"], variable.get("current", {}).get("value", "")
            if variable["type"] == "datasource":
                self.values[name] = saved
                continue
            self.options[name] = self._options(variable)
            self._choose(variable, saved)
            # Grafana validates what the address says only if that is the saved choice.
            if not variable["skipUrlSync"] and chosen.get(name, saved) != saved:
                self.values[name] = self.address[name] = chosen[name]

    def refresh(self):
        for variable in self.dashboard["templating"]["list"]:
            if variable.get("refresh") == ON_TIME_RANGE_CHANGE:
                self.options[variable["name"]] = self._options(variable)
                self._choose(variable, self.address[variable["name"]])

    def _choose(self, variable, wanted):
        name, options = variable["name"], self.options[variable["name"]]
        if wanted == ALL:
            self.values[name], self.address[name] = options, ALL
        else:
            self.values[name] = self.address[name] = wanted if wanted in options else [*options, ""][0]

    def panel(self, title, **repeated):
        (panel,) = [each for each in self.dashboard["panels"] if each["title"] == title and "targets" in each]
        assert set(repeated) == self._repeats(panel)
        values = self.values | repeated
        frames = [frame for target in panel["targets"] for frame in self._frames(target, values, panel)]
        answer = self.library.ask(panel=panel, frames=frames, variables=values)
        return Shown(
            panel, [(each["ref"], {f["name"]: Field(**f) for f in each["fields"]}) for each in answer]
        )

    def annotation(self, name):
        (layer,) = [each for each in self.dashboard["annotations"]["list"] if each["name"] == name]
        frames = self._frames(layer["target"], self.values, {})
        return pd.DataFrame({field["name"]: field["values"] for each in frames for field in each["fields"]})

    def _repeats(self, panel):
        above = self.dashboard["panels"][: self.dashboard["panels"].index(panel)]
        rows = [each for each in above if each["type"] == "row"]
        return {each["repeat"] for each in [panel, *rows[-1:]] if "repeat" in each}

    def _options(self, variable):
        if variable["type"] == "custom":
            return variable["query"].split(",")
        series = self._run(self._interpolate(variable["query"], self.values))
        return sorted({row[1] for each in series for row in each["values"]}, key=str.casefold)

    def _interpolate(self, text, values):
        def replace(match):
            name = match[1] or match[2]
            if name not in values:
                return match[0]
            return {None: str, "regex": self.library.escape_regex}[match[3]](values[name])

        return VARIABLE.sub(replace, text)

    def _frames(self, target, values, panel):
        assert target["rawQuery"]
        text = self._interpolate(target["query"], values)
        text = text.replace("$timeFilter", f"time >= {self.start}ms and time <= {self.end}ms")
        # Over a short range, Grafana's step is the panel's shortest.
        series = self._run(text.replace("$__interval", panel.get("interval", "1s")))
        if target["resultFormat"] == "table":
            frames = [_table(series)] if series else []
        else:
            alias = self._interpolate(target["alias"], values)
            frames = [_one_series(each, i, alias) for each in series for i in range(1, len(each["columns"]))]
        return [frame | {"refId": target["refId"]} for frame in frames]

    def _run(self, text):
        login = base64.b64encode(f"{self.influxdb.username}:{self.influxdb.token}".encode()).decode()
        request = urllib.request.Request(
            f"{self.influxdb.url}/query?{urlencode({'db': self.database, 'epoch': 'ms', 'q': text})}",
            headers={"Authorization": f"Basic {login}"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            (result,) = json.load(answer)["results"]
        assert "error" not in result, text
        return result.get("series", [])


def _field(name, values, shown_as):
    kind = "string" if any(isinstance(value, str) for value in values) else "number"
    return {"name": name, "type": kind, "values": values, "config": {"displayNameFromDS": shown_as}}


def _times(rows):
    return {"name": "Time", "type": "time", "values": [row[0] for row in rows], "config": {}}


def _table(series):
    rows = [[*row, *each.get("tags", {}).values()] for each in series for row in each["values"]]
    names = [*series[0]["columns"], *series[0].get("tags", {})]
    fields = [_field(name, [row[i] for row in rows], name) for i, name in enumerate(names) if i]
    return {"name": series[0]["name"], "fields": [_times(rows), *fields]}


def _one_series(series, column, alias):
    tags = series.get("tags", {})
    words = {"col": series["columns"][column]} | {f"tag_{key}": value for key, value in tags.items()}
    name = re.sub(r"\$([\w@-]+)", lambda match: words[match[1]], alias)
    values = _field("Value", [row[column] for row in series["values"]], name) | {"labels": tags}
    return {"name": name, "fields": [_times(series["values"]), values]}
