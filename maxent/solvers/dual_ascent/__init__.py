"""The parts of the solver `dual`, which alone reads the rows one at a time."""
