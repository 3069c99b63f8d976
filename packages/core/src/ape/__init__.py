"""APE builds and runs LLM benchmarks whose answers a program checks."""

from ape._api import arun, arun_conditions, run, run_conditions
from ape.hooks import Component, hookimpl

__all__ = ["Component", "arun", "arun_conditions", "hookimpl", "run", "run_conditions"]
