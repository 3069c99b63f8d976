"""Registers `ape serve`, its solver, and the tool `mcp`."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_command() -> Components:
    yield Component("serve", "ape_mcp.command:serve", "Serve a benchmark to an MCP client.")


@hookimpl
def ape_tool() -> Components:
    yield Component(
        "mcp",
        "ape_mcp.tools:server_tools",
        "The tools of an MCP server",
        revision=1,
        implied_by=("command", "url"),
    )


@hookimpl
def ape_solver() -> Components:
    yield Component("mcp", "ape_mcp.served:ClientSolver", "The client of `ape serve`")
