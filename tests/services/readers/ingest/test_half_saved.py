"""What is stored in the end does not depend on what a poll saw while a file was being saved."""

import os

import pytest

from support.following import Folder


def table(hours, **other):
    rows = (f"2025-01-13 {hour:02}:00,{other.get(f'h{hour}', hour + 0.25)}\n" for hour in hours)
    return "time,Fe\n" + "".join(rows)


def minutes(kept):
    return "time,Fe\n" + "".join(f"2025-01-13 {m // 60:02}:{m % 60:02},{m}.25\n" for m in kept)


def hours_of(folder):
    return [int(value) for value in folder.column("Fe")]


@pytest.mark.parametrize(
    "order", [range(8), range(7, -1, -1), (0, 7, 1, 6, 2, 5, 3, 4)], ids=["rising", "falling", "mixed"]
)
def test_a_deleted_row_is_withdrawn_wherever_the_save_was_seen(tmp_path, order):
    saved = table(hour for hour in order if hour != 5)
    for end in range(0, len(saved), 17):
        folder = Folder(tmp_path).write(table(order)).write(saved[:end]).write(saved)
        assert hours_of(folder) == [0, 1, 2, 3, 4, 6, 7], saved[:end]


def test_a_save_may_be_seen_many_times_and_in_every_state(tmp_path):
    folder, saved = Folder(tmp_path).write(table(range(8))), table([0, 1, 2, 3, 4, 6, 7])
    folder.write(saved[:60]).write("").write("\0" * len(saved))
    (tmp_path / "a.csv").unlink()
    folder.scan()
    for end in range(0, len(saved) + 1, 19):
        folder.write(saved[:end])
    assert hours_of(folder.write(saved)) == [0, 1, 2, 3, 4, 6, 7]
    assert not folder.files["a.csv"].fuller


@pytest.mark.parametrize("end", [0, 70, 130])
def test_a_deleted_minute_is_withdrawn_too(tmp_path, end):
    kept = [each for each in range(180) if each != 140]
    folder = Folder(tmp_path, interval="1min").write(minutes(range(180)))
    assert hours_of(folder.write(minutes(kept[:end])).write(minutes(kept))) == kept


def test_the_last_row_is_withdrawn_once_the_file_goes_on_without_it(tmp_path):
    folder = Folder(tmp_path).write(table(range(4))).write(table(range(3)))
    assert hours_of(folder) == [0, 1, 2, 3]
    assert hours_of(folder.write(table([0, 1, 2, 4]))) == [0, 1, 2, 4]


def test_rows_that_come_back_undo_no_correction_and_keep_their_uncertainties(tmp_path):
    folder = Folder(tmp_path, uncertainty_files="err.csv").write(table(range(4)), "err.csv")
    folder.write(table(range(4))).write(table([2], h2=9.25), "fix.csv")
    (tmp_path / "err.csv").unlink()
    folder.write("").write(table(range(4)))
    assert not folder.last.readings
    assert hours_of(folder) == [0, 1, 9, 3]
    assert folder.readings[3].uncertainty[0] == 3.25


@pytest.mark.parametrize("meanwhile", [None, "", "time,Fe\n\xff"], ids=["missing", "empty", "unreadable"])
@pytest.mark.parametrize("one_poll", [False, True])
def test_a_file_that_was_being_saved_fills_the_gap_that_another_left(tmp_path, meanwhile, one_poll):
    folder = Folder(tmp_path).write(table(range(4))).write(table([1, 2, 3], h2=9.25), "fix.csv")
    if meanwhile is None:
        (tmp_path / "a.csv").unlink()
    else:
        (tmp_path / "a.csv").write_text(meanwhile, "latin-1")
        os.utime(tmp_path / "a.csv", (2e9, 2e9))  # so that it is read after the other
    if not one_poll:
        folder.scan()
    folder.write(table([1, 3]), "fix.csv")
    assert hours_of(folder.write(table(range(4)))) == [0, 1, 2, 3]


def test_rotation_loses_nothing_whatever_strays_the_new_file_has_and_is_then_forgotten(tmp_path):
    folder = Folder(tmp_path).write(table(range(1, 9))).write("")
    for end in range(9, 24):
        folder.write(table([0, 4, *range(9, end)], h4=4.75))
    assert hours_of(folder) == list(range(23))
    folder.write(table([0, 4, *range(9, 23)], h4=4.75) + "2025-01-14 09:00,1.5\n")
    assert not folder.files["a.csv"].fuller
