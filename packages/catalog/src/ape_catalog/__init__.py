"""Tells which of APE's own packages has a component that is missing."""
