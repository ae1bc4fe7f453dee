"""Score the rule for a day that is on course to pass its limit, on real and simulated hourly mass.

python benchmarks/daily_limit.py DATA_FOLDER

A page is false if its day then does not pass. The lead is from the page to the end of a day that does.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource_models.apportionment.daily_limit import Verdict, judge_day


def row(name: str, mass: pd.Series, limit: float) -> str:
    hourly = pd.to_numeric(mass, errors="coerce").asfreq("h")
    days = [day.to_numpy() for _, day in hourly.groupby(hourly.index.date) if len(day) >= 23]
    leads, false = [], 0
    for day in days:
        verdicts = [judge_day(day[: i + 1], len(day), limit, len(day) - i - 1) for i in range(len(day))]
        pages = [i for i, each in enumerate(verdicts) if each in (Verdict.OVER, Verdict.ON_COURSE)]
        if verdicts[-1] == Verdict.OVER:
            leads.append(len(day) - 1 - pages[0])
        else:
            false += bool(pages)
    early = sum(lead >= 3 for lead in leads)
    return f"| {name} | {limit} | {len(leads)} of {len(days)} | {early} | {np.median(leads):g} | {false} |"


if __name__ == "__main__":
    data = Path(sys.argv[1])
    winter = pd.read_csv(data / "taichung-winter" / "EPB.csv", index_col=0, parse_dates=True, dtype=str)
    twin = pd.read_csv(data / "twin" / "site.csv", index_col=0, parse_dates=True).tz_localize("UTC")
    print("| Mass | Limit | Days over | Paged 3 h early or more | Median lead, h | False pages |")
    print("|---|---|---|---|---|---|")
    for name, mass, limits in (
        ("Taichung's winter, PM2.5", winter["PM25"], (15, 25, 35)),
        ("Taichung's winter, PM10", winter["PM10"], (45, 50, 75)),
        ("The twin, PM2.5", twin["PM2.5"].tz_convert("Europe/Zurich"), (15, 20, 25)),
    ):
        print(*(row(name, mass, limit) for limit in limits), sep="\n")
