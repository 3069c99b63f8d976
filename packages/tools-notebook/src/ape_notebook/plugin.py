"""Registers the notebook."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_tool() -> Components:
    yield Component(
        "notebook",
        "ape_notebook.notebook:SessionNotebook",
        "A scratchpad for one attempt",
        revision=1,
    )
