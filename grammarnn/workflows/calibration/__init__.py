"""The parts of `calibrate`: where its data sets come from, and its result."""
