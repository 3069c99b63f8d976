"""The default adapter."""


def text(answer: str) -> str:
    """The answer as it is, without surrounding space."""
    return answer.strip()
