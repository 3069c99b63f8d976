"""Registers the executor."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_executor() -> Components:
    yield Component(
        "dask",
        "ape_dask.executor:DaskExecutor",
        "Runs attempts on the workers of a Dask cluster",
        implied_by=("cluster",),
    )
