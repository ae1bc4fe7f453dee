"""How true and how quick the answers are.

    python benchmarks/answers.py series [SEEDS]      the statistics alone, on the simulator's true series
    python benchmarks/answers.py stations [SEEDS]    whole stations with no cut, and their scenarios
    python benchmarks/answers.py cut [SEEDS]         whole stations with a cut that calmer weather hides
    python benchmarks/answers.py stack [SEEDS]       two stations around a stack
    python benchmarks/answers.py time CONFIG         each command, at a station that has run

Seeds begin at 1000. Lower ones were looked at while the methods were chosen.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import aerosource
from aerosource.simulator.air import TIMEZONE, Turn, simulate_air
from aerosource_models.answers.bearings import bearings_of
from aerosource_models.answers.normalisation import Normaliser
from aerosource_models.answers.trends import change_at, trend_of
from aerosource_models.wind import angle_between
from support.two_stations import SOURCES, START, around_a_stack, daily, hours_of, settings_for, weather_of

FIRST_SEED, CALMER, CUT, LIMIT = 1000, 0.7, 0.3, 12


def series(seed: int) -> dict[str, float]:
    found = {}
    for cut in (CUT, 0):
        air = simulate_air(
            START, 112, seed, SOURCES, turn=Turn(56, {"traffic": 1 - cut}, CALMER), weather=True
        )
        values = air.contributions["traffic"].to_numpy()
        model = Normaliser(weather_of(air))(values, np.ones(len(values), bool))
        days, means = daily(air, values * model.factor)
        change, plain = (change_at(days, each, days[56]) for each in (means, daily(air, values)[1]))
        own = {"change": change.change, "as measured": plain.change, "found": change.is_found}
        own["found a cut"] = change.upper < 0
        found |= {f"cut {cut:g}: {key}": value for key, value in own.items()}
        found[f"cut {cut:g}: within 10 points"] = abs(change.change + cut) <= 0.1
    found["false trend of sulfate"] = trend_of(*daily(air, air.contributions["sulfate"].to_numpy())).is_found
    wind = air.site["WD"].to_numpy(), air.site["WS"].to_numpy(), hours_of(air)
    every = {name: bearings_of(each.to_numpy(), *wind) for name, each in air.contributions.items()}
    bearing = every.pop("industry")[0]
    error = float(angle_between(bearing.degrees, 120))
    false = np.mean([bool(each) for each in every.values()])
    return found | {"bearing's error": error, "bearing held": error <= bearing.reach, "false bearings": false}


def station(seed: int, days: int = 56, cut: float = 0) -> dict[str, float]:
    air = simulate_air(START, days, seed, SOURCES, turn=Turn(days // 2, {"traffic": 1 - cut}, CALMER))
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "network.toml")
        config.write_text(settings_for(Path(folder), "town", air, seed, more=f"daily_limit = {LIMIT}"))
        with aerosource.open_network(config) as network:
            network.run()
            town, day = network["town"], air.site.index[12 * days].date()
            change = town.answers.before_and_after(day).table.set_index("source").loc["traffic"]
            scenarios = {share: town.answers.scenario({"traffic": share}).table.iloc[0] for share in (CUT, 1)}
            mass = town.contributions(mean="day").groupby("period")["mass"].first()
            bearings = town.answers.directions().table
    true = air.contributions["traffic"]
    true = true.groupby(true.index.tz_convert(TIMEZONE).strftime("%Y-%m-%d")).mean()
    found = {"change": change["change"], "as measured": change["as_measured"]}
    found |= {"found": change["lower"] > 0 or change["upper"] < 0, "found a cut": change["upper"] < 0}
    found["within 10 points"] = abs(change["change"] + cut) <= 0.1
    for share, row in scenarios.items():
        count = (mass - share * true >= LIMIT + 0.5).sum()
        found[f"scenario {share:g}: days held"] = row["days_lower"] <= count <= row["days_upper"]
        found[f"scenario {share:g}: days wide"] = row["days_upper"] - row["days_lower"]
        found[f"scenario {share:g}: days mended"] = row["days_now"] - count
        found[f"scenario {share:g}: mean held"] = (
            row["lower"] <= row["mass"] - share * true.mean() <= row["upper"]
        )
    works = bearings["source"].str.startswith(("industry", "other"))
    errors = angle_between(bearings.loc[works, "bearing"].to_numpy()[:1], 120)
    return found | {"bearing's error": errors[0] if len(errors) else np.nan, "false bearings": (~works).sum()}


def cut(seed: int) -> dict[str, float]:
    return station(seed, 112, CUT)


def stack(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        town, truth = around_a_stack(Path(folder), seed, 42)
        with town.open() as opened:
            tables, more = opened.answers.directions("Zn").tables, opened.answers.increments().table
    fits, traffic = (
        tables["facilities"].set_index("facility")["fit"],
        more.set_index("category").loc["traffic"],
    )
    true = (truth["town", "traffic"] - truth["farm", "traffic"]).mean()
    return {
        "has a crossing": len(tables["crossings"]) > 0,
        "the stack is in it": fits.get("works") == "consistent at two stations",
        "traffic's increment held": traffic["lower"] <= true <= traffic["upper"],
    }


def times(config: Path) -> None:
    with aerosource.open_network(config) as network:
        name = next(iter(network))
        middle = network[name].summary().newest_hour - pd.Timedelta(days=100)
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            f"explain {name} {middle:%Y-%m-%d}", "directions --out d.html", "directions --of Zn",
            "increments",
            "export normalised --out n.csv", "export trends --out t.csv", f"trends --date {middle:%Y-%m-%d}",
            "scenario --cut traffic=30%", "export toxics --out x.csv", "report --brief --out b.pdf",
        ):  # fmt: skip
            verb, *rest = command.split()
            only = [] if verb == "explain" else ["--station", name]
            line, began = (
                [sys.executable, "-m", "aerosource", verb, config.resolve(), *rest, *only],
                time.perf_counter(),
            )
            subprocess.run(line, cwd=folder, check=True, capture_output=True)
            print(f"{command:40} {time.perf_counter() - began:.1f} s")


def main(what: str, argument: str = "40") -> None:
    if what == "time":
        return times(Path(argument))
    case = {"series": series, "stations": station, "cut": cut, "stack": stack}[what]
    with ProcessPoolExecutor(2) as pool:
        table = pd.DataFrame(pool.map(case, range(FIRST_SEED, FIRST_SEED + int(argument)))).astype(float)
    return print(table.agg(["count", "mean", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
