"""The parts that a config names, loaded and checked against each other."""
