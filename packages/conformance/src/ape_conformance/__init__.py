"""A class of pytest tests for each kind of APE component."""
