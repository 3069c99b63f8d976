"""Registers the Julia tool and `ape julia`."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_tool() -> Components:
    yield Component(
        "julia", "ape_julia.tool:Julia", "Runs the model's Julia code on a server", revision=1
    )


@hookimpl
def ape_command() -> Components:
    yield Component("julia", "ape_julia.command:app", "Serve the Julia tool.")
