"""The runbook's upgrade of a store."""

from support.old_stores import connected, copy_into_layout
from support.runs import assert_same_exports


def test_a_store_of_the_first_layout_opens_whole_and_needs_no_new_results(location, running):
    running.run()
    with connected(running.folder / "network.db") as connection:  # no earlier layout has such fills
        connection.exec_driver_sql("UPDATE results SET left_out = NULL")
    copy_into_layout("0001", running.folder / "network.db", location)
    with running.network(location) as network:
        assert network.migrate().migrated_from == "0001"
    assert_same_exports(running, location, running)
    again = running.run(location)
    assert (again.new_readings, again.results_written) == (0, 0)
