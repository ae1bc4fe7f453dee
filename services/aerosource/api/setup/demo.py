"""The files and settings of a small simulated network."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from aerosource.api.connection import PathLike
from aerosource.errors import InputError
from aerosource.outputs.files import check_folder, replacing, replacing_together
from aerosource.simulator.air import simulate_air
from aerosource.simulator.instruments import write_station

HEADING = "# Two simulated stations, written by 'aerosource demo'.\n"
START, DAYS = "2025-03-10", 30
INLAND = ("traffic", "dust", "sulfate", "nitrate", "biomass_burning", "industry")
_WRITTEN = "network.toml", "network.db", "report.html", "harbour", "valley"


def write_demo(out: PathLike = "aerosource-demo", *, recent: bool = False) -> Path:
    """Simulate 30 days at two stations, `harbour` and `valley`, and write their files and settings.

    Each has an Xact, a MARGA, an ACSM and a site logger. There are fireworks at the harbour.

    Parameters
    ----------
    out
        The folder. One that holds other files of the same names is refused.
    recent
        End the days about now. By default they begin on 10 March 2025.

    Returns
    -------
    Path
        The settings file, for `open_network`.
    """
    folder = Path(out)
    check_folder(folder)
    config = folder / "network.toml"
    ours = config.is_file() and config.read_bytes().startswith(HEADING.encode())
    if not ours and any((folder / name).exists() for name in _WRITTEN):
        raise InputError(f"{folder} holds files that the demo would overwrite; choose another folder", "out")
    start = f"{datetime.now(UTC) - timedelta(days=DAYS):%Y-%m-%d %H:00}" if recent else START
    with replacing_together(folder) as drafts, replacing(drafts / config.name) as file:
        harbour = write_station(
            drafts, "harbour", simulate_air(start, DAYS, 1, fireworks_days=[19]), 1, place=(51.89, 4.29)
        )
        valley = write_station(drafts, "valley", simulate_air(start, DAYS, 2, INLAND), 2, place=(50.85, 5.69))
        file.write("\n".join([HEADING, harbour, valley]))
    return config
