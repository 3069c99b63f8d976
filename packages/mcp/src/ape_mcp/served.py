"""The solver that served results name."""

from ape.errors import InputError


class ClientSolver:
    """`ape serve` stands in for it. A run cannot."""

    def __init__(self) -> None:
        raise InputError('callable = "mcp" needs a client. Use `ape serve` in place of `ape run`.')
