"""The CSN sites and Baltimore, run as stations: each year's sources against its mass, and the cost.

python benchmarks/filter_networks.py DATA

`blind` is the sum of the sources over the mass, when each sample is fitted without its own mass.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import aerosource
from aerosource_models.apportionment import apportion

NO_SOURCES = ["unexplained", "not_apportioned"]


def annual_means(files: list[Path], folder: Path) -> pd.DataFrame:
    settings = aerosource.init(files, folder / "network.toml", clock="UTC-05:00", force=True).path
    began = time.process_time()
    with aerosource.open_network(settings) as network:
        network.run()
        seconds = time.process_time() - began
        for what, options in (("contributions", {"mean": "year"}), ("episodes", {}), ("faults", {})):
            network.export(what, folder / f"{what}.csv", **options)
    means, episodes, faults = (
        pd.read_csv(folder / f"{what}.csv") for what in ("contributions", "episodes", "faults")
    )
    means = means.dropna(subset="value")
    sources = means[~means["source"].isin(NO_SOURCES)].groupby("period")
    table = pd.DataFrame({"mass": means.groupby("period")["value"].sum(), "sources": sources["value"].sum()})
    return table.assign(
        ratio=table["sources"] / table["mass"],
        capture=sources["capture"].min(),
        alerts=(episodes["severity"] == "alert").sum(),
        silent=(faults["fault"] == "silent").sum(),
        other_faults=(faults["fault"] != "silent").sum(),
        cpu_seconds=seconds,
        megabytes=(folder / "network.db").stat().st_size / 1e6,
    )


def main(data: Path) -> None:
    tables = {}
    for path in [*sorted(data.glob("csn/*_con.csv")), data / "epa/Dataset-Baltimore_con.txt"]:
        files = [path, path.with_name(path.name.replace("_con", "_unc"))]
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            table = annual_means(files, Path(one))
            with patch.object(apportion, "_with_mass", lambda evidence, *_: evidence):
                tables[path.stem.removesuffix("_con")] = table.assign(
                    blind=annual_means(files, Path(other))["ratio"]
                )
    print(pd.concat(tables).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
