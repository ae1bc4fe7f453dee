import json
import zlib

from aerosource.store.rows import file_rows, unpack_file_state

STORED = {
    "signature": "10:20:30",
    "settings": "s",
    "timing": "t",
    "rows": {"3600": "a"},
    "joined": {"3600": "b"},
    "members": {"3600": "0*1 60*2"},
    "columns": ["Fe"],
    "absent": {"Zn": "the nearest is 'Fe'"},
    "problems": [{"line": 2, "reason": "alarm 205"}],
    "more_problems": 1,
    "notes": ["a note"],
    "error": "",
    "failed_with": "",
    "stale_after": 7200.0,
    "doubt": {"first": 3600, "last": 3660, "shift": 3600, "content": "c"},
    "fold": 1,
    "first_end": 3660,
    "read_as": {"clock": "UTC", "stamp": "end", "own_stamp": False, "interval": 60, "unit": None},
    "compared_with": "s",
    "claim": {
        "spans": [[0, 7200]],
        "owned": [[0, 7200]],
        "readings": {"3600": [7200, "a", ""]},
        "markers": {"0": 3600},
        "open": True,
        "blind": True,
    },
    "fuller": [],
    "first_stream": "xact",
}


def test_a_stored_file_state_keeps_every_key_and_its_times_stay_integers():
    text = json.dumps(STORED, separators=(",", ":")).encode()
    (row,) = file_rows("station", {"i": {"a.csv": unpack_file_state(zlib.compress(text))}})
    assert zlib.decompress(row["state"]) == text
