"""Finds installed components, and turns a name in the config into an object."""
