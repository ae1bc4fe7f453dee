"""Simulated stations for the questions: one on its own, or a town and its background around a stack."""

import numpy as np
import pandas as pd

from aerosource.simulator.air import Turn, simulate_air
from aerosource.simulator.instruments import write_station
from aerosource_models.answers.normalisation import Weather
from aerosource_models.geography import Place
from aerosource_models.wind import wind_vectors
from support.stations import ConfiguredStation

START, SOURCES = "2025-01-06", ("traffic", "dust", "sulfate", "nitrate", "industry")
TOWN = Place(52.0, 5.0)
STACK, FARM = TOWN.moved(-4 - 1j), TOWN.moved(-2 + 5j)


def hours_of(air):
    return air.site.index.as_unit("s").astype("int64").to_numpy() // 3600


def weather_of(air):
    speed, *rest = air.site.reindex(columns=["WS", "MLH", "AT", "RH", "rain"]).to_numpy().T
    return Weather(hours_of(air) / 24, speed, wind_vectors(air.site["WD"].to_numpy(), speed), *rest)


def daily(air, values):
    """The numbers of the UTC days, and their means."""
    return hours_of(air)[::24] // 24, np.reshape(values, (-1, 24)).mean(axis=1)


def settings_for(folder, name, air, seed, place=None, more=""):
    """Its library is fitted once, to all its days."""
    days = len(air.site) // 24
    keys = f"commissioning_days = {days}\nwindow_runs = 10\nbayesian_days = 0\n{more}\n"
    text = write_station(folder, name, air, seed, ("xact", "marga", "site"), place)
    return text.replace("timezone", f"{keys}timezone", 1)


def around_a_stack(folder, seed, days=21):
    """The town has three times the farm's traffic. Returns it, and each station's true sources."""
    settings, truths = "", {}
    for name, place, traffic in (("town", TOWN, 1.5), ("farm", FARM, 0.5)):
        turn = Turn(0, {"traffic": traffic})
        air = simulate_air(
            START, days, seed, SOURCES, turn=turn, bearings={"industry": place.bearing_to(STACK)}
        )
        more = 'background = "farm"\ndaily_limit = 15' if name == "town" else ""
        settings += settings_for(folder, name, air, seed + len(truths), place, more)
        truths[name] = air.contributions
    for name, place in {"works": STACK, "depot": TOWN.moved(-9 - 2.25j), "mill": TOWN.moved(3 + 2j)}.items():
        settings += f"\n[facilities.{name}]\nlatitude = {place.latitude}\nlongitude = {place.longitude}\n"
    (folder / "network.toml").write_text(settings + 'emits = ["zinc", "industri"]\n')
    town = ConfiguredStation(folder, folder / "network.toml", "town")
    with town.network() as network:
        network.run()
    return town, pd.concat(truths, axis=1)
