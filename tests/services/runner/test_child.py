import multiprocessing
import os
import struct

from aerosource.runner.child import _serve


def test_a_child_whose_parent_dies_within_a_job_leaves_no_traceback_in_the_log(capfd):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_serve, args=(theirs,))
    child.start()
    os.write(ours.fileno(), struct.pack("!i", 1000) + b"the first bytes")
    ours.close()
    child.join(60)
    assert (child.exitcode, capfd.readouterr().err) == (0, "")
