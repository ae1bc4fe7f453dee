"""The parts of a run, some of which the services share."""
