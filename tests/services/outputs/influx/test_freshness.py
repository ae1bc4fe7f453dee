import pandas as pd
import pytest

from aerosource.outputs.influx.freshness import Freshness
from support.following import Folder

START = pd.Timestamp("2025-01-01")
FIRST_HOUR = int(START.timestamp()) // 3600


def hours_until_stale(folder, every, length, wait=None, last="5,9", **keys):
    """After the end of the last of five samples, which are `every` hours apart and last `length` hours."""
    station = Folder(folder, interval=f"{length}h", **keys)
    rows = (f"{START + pd.Timedelta(hours=n * every)},{last if n == 4 else '2,9'}\n" for n in range(5))
    station.write("time,Fe,PM2.5\n" + "".join(rows))
    settings = station.settings.model_copy(update={"wait": wait} if wait else {})
    end = FIRST_HOUR + 4 * every + length
    freshness = Freshness(settings, station.timeline, station.timeline.between(end - 1, end))
    return freshness.stale_at(end - 1) / 3600 - end


@pytest.mark.parametrize(
    ("every", "length", "keys", "hours"),
    [
        (1, 1, {}, 3),
        (1, 1, {"wait": 4 * 3600}, 5.5),
        (4, 4, {}, 6),
        (72, 24, {}, (3 + 60) * 24),  # the next filter has ended, and the laboratory has had its time
        (72, 24, {"last": ",9", "mass": "PM2.5"}, (3 + 60) * 24),  # it was only weighed
        (72, 24, {"turnaround_days": 0}, 9 * 24),  # three filters have been missed
        (144, 24, {"turnaround_days": 20}, (6 + 20) * 24),
    ],
)
def test_a_station_is_stale_once_its_next_result_is_overdue(tmp_path, every, length, keys, hours):
    assert hours_until_stale(tmp_path, every, length, **keys) == hours
