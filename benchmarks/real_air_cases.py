"""The cases of real_air.py. Each works in an empty folder, and returns its figures by name."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import simulated_accuracy
from half_real import Simulator
from real_stations import SPAN_DAYS, companions

import aerosource
from aerosource.analysis.station_data import trusted_hours
from aerosource.config import load_settings
from aerosource.readers.ingest.scan import scan_station
from aerosource.station.jobs.pmf import species_table
from aerosource.station.readings.hours import Column
from aerosource.station.state.station import StationState
from aerosource_models.archetypes.catalogue import OTHER
from aerosource_models.library.commissioning import commission
from aerosource_models.library.plausibility import PRIMARY, held_out_correlations, secondary_ion_share
from aerosource_models.library.truth_free import Record, adding_sources, answer_of, dropping_days

Figures = dict[str, float | str]
Writer = Callable[[Path], Path]  # writes a station into a folder, and returns its settings file

EXPECTED = "sulfate", "nitrate", "traffic", "dust"  # in any town
DROPS = 3  # sets of three days, of which the worst counts


@dataclass(frozen=True)
class Bench:
    """Where the outside `data` and the scoring `tools` are, and whether the `bayesian` refits run."""

    data: Path
    tools: Path
    bayesian: bool

    def known_truth(self, station: str, folder: Path) -> Figures:
        return self._scored_by_name(self.copy(station, folder))

    def draw(self, kind: str, seed: int, folder: Path) -> Figures:
        draw = getattr(_simulator(self.data), kind)(seed)
        return self._scored_by_name(draw.write(folder)) | {"hardness": draw.hardness()}

    def twin(self, with_sources: bool, folder: Path) -> Figures:
        settings = self.copy("twin", folder)
        if not with_sources:
            settings.write_text(re.sub(r"(?m)^sources = .*\n", "", settings.read_text()))
        self._run(settings, "contributions", "episodes")
        figures = self._score("score_twin.py", folder, "contributions", "episodes")
        return figures | {"episodes_missed": figures["episodes_planted"] - figures["episodes_found"]}

    def fresh_twin(self, seed: int, folder: Path) -> Figures:
        """A draw of the project's own simulator, with two nights of fireworks."""
        cells = simulated_accuracy.row(["xact", "marga", "acsm", "site"], seed, folder)
        row = dict(zip(simulated_accuracy.HEADER, cells, strict=True))
        names = {"r_min": "Worst r", "bias_median": "Median bias", "rmse_u_max": "Worst RMSEu"}
        names |= {"coverage_mean": "Coverage", "coverage_min": "Its worst", "width_median": "Median width"}
        return {
            name: float(row[cell]) for name, cell in (names | {"fireworks_leak": "Fireworks leak"}).items()
        }

    def hourly(self, write: Writer, folder: Path) -> Figures:
        """What the service publishes for a real station."""
        profiles = self._run(write(folder), "contributions")
        hours = pd.read_csv(folder / "contributions.out", parse_dates=["time"])
        values = hours.pivot(index="time", columns="source", values="value")
        categories = hours.groupby("source")["category"].last().drop("unexplained")
        figures = _composition(values[categories.index].mean(), categories, profiles)
        figures["unexplained"] = values["unexplained"].mean() / values.dropna().sum(axis=1).mean()
        held = companions(folder).reindex(values.index)
        for category, name in (("traffic", "NOx"), ("dust", "coarse")):
            own = values[categories.index[categories == category]]
            series = own.sum(axis=1, skipna=False, min_count=1).to_numpy(float)
            r = held_out_correlations(series, {name: held[name].to_numpy()})
            figures[f"r_{category}_{name}"] = r.get(name, np.nan)
        return figures

    def stability(self, write: Writer, folder: Path) -> Figures:
        record = _record(write(folder), SPAN_DAYS)
        full = answer_of(record)
        figures: Figures = {"moved": max(each.moved for each in dropping_days(record, full, DROPS))}
        for added in adding_sources(record, full):
            kind = "known" if added.archetype else "odd"
            figures |= {
                kind: f"{added.archetype or OTHER} → {added.taken_by}",
                f"{kind}_error": abs(added.found - 1),
                f"{kind}_moves_others": added.others_moved,
            }
        return figures

    def filters(self, write: Writer, folder: Path) -> Figures:
        """The first year of filters, commissioned directly."""
        record = _record(write(folder), 365)
        full = answer_of(record)
        model = full.found.model
        figures = _composition(
            pd.Series(full.contributions.mean(axis=0), full.names),
            pd.Series(full.categories, full.names),
            pd.DataFrame(model.profiles.values[~model.event_only], full.names, model.levels.names),
        )
        return figures | {"moved": max(each.moved for each in dropping_days(record, full, DROPS))}

    def speed(self, write: Writer, folder: Path) -> Figures:
        settings = write(folder)
        short, record = _record(settings, 14), _record(settings, SPAN_DAYS)
        commission(short.table, short.mass)  # compiles, or loads what is compiled
        began = time.process_time()
        commission(record.table, record.mass)
        return {"species": len(record.table.names), "cpu_seconds": time.process_time() - began}

    def copy(self, station: str, folder: Path) -> Path:
        shutil.copytree(self.data / station, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        folder.chmod(0o700)  # the original may be read-only
        return folder / "network.toml"

    def _scored_by_name(self, settings: Path) -> Figures:
        names = self._run(settings, "contributions").index
        figures = self._score("score_city.py", settings.parent, "contributions")
        return figures | {"named_for_a_fragment": sum(bool(re.search(r"mz\d", name)) for name in names)}

    def _run(self, settings: Path, *exports: str) -> pd.DataFrame:
        """Run the one station, export tables beside its settings, and return its library's profiles."""
        if not self.bayesian:
            settings.write_text(
                settings.read_text().replace("\ntimezone", "\nbayesian_days = 0\ntimezone", 1)
            )
        (name,) = load_settings(settings).stations
        with aerosource.open_network(settings, store=settings.with_name("store.db")) as network:
            station = network[name]
            station.run()
            library = station.libraries.show()
            if library.version is None:
                raise RuntimeError(f"no library: {library.state}")
            for what in exports:
                station.export(what, settings.with_name(f"{what}.out"))
            return library.profiles

    def _score(self, tool: str, folder: Path, *exports: str) -> dict[str, float]:
        files = [folder / f"{what}.out" for what in exports]
        command = [sys.executable, self.tools / tool, folder / "truth", *files]
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
        (folder / "score.out").write_text(printed)
        return json.loads(printed.splitlines()[-1])


@cache
def _simulator(data: Path) -> Simulator:
    return Simulator(data)


def _composition(means: pd.Series, categories: pd.Series, profiles: pd.DataFrame) -> Figures:
    """The secondary ions are those of a category's worst source."""
    figures: Figures = {
        "named": means[categories != OTHER].sum() / means.sum(),
        "lacks": " ".join(each for each in EXPECTED if each not in set(categories)),
    }
    for category in PRIMARY:
        own = profiles.loc[categories.index[categories == category]].to_numpy()
        shares = [secondary_ion_share(profile, list(profiles.columns)) for profile in own]
        figures[f"ions_in_{category}"] = max(shares, default=np.nan)
    return figures


def _record(settings_file: Path, days: int) -> Record:
    """The first `days` of the one station, as the service hands them to commissioning."""
    ((name, settings),) = load_settings(settings_file).stations.items()
    station, now = StationState(name, settings), time.time()
    station.receive(scan_station(settings_file.parent, settings, {}, now, 0).readings)
    station.advance(now)
    span = station.timeline.span
    hours = trusted_hours(station, span.start, min(span.stop, span.start + 24 * days))
    mass = hours.of([Column(*settings.mass)]).values[:, 0] if settings.mass else None
    return Record(species_table(settings, hours), mass)
