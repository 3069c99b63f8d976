"""Registering a plugin by hand, and using one component from another."""

from ape._benchmark.reading import read_rows
from ape._config.validation import validated
from ape._plugins.bridge import Bridge, model_identity
from ape._plugins.factories import build
from ape._plugins.folder import Folder
from ape._plugins.install import install_command, own_requirement
from ape._plugins.keys import middleware_settings
from ape._plugins.registry import Entry, Plugin, Registry, installed

__all__ = [
    "Bridge",
    "Entry",
    "Folder",
    "Plugin",
    "Registry",
    "build",
    "install_command",
    "installed",
    "middleware_settings",
    "model_identity",
    "own_requirement",
    "read_rows",
    "validated",
]
