"""A trace's actions, as checks look them up, and what a check finds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ape.messages import Message
from ape_compliance.vocabulary import Action

OUTCOMES = {"passed": True, "failed": False}


class Finding(NamedTuple):
    """A check's verdict, with the actions that decided it."""

    status: Literal["pass", "fail", "not_applicable"]
    reason: str
    actions: Sequence[Action] = ()


class Timeline:
    """`actions` are in order; `messages` are the steps that they come from."""

    def __init__(self, actions: list[Action], messages: Sequence[Message]) -> None:
        self.actions = actions
        self.messages = messages
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, action in enumerate(actions):
            for name in action.names:
                self._positions[name].append(position)

    def select(self, *selectors: str) -> list[Action]:
        """The actions that fit any of the selectors, such as `edit` or `test:failed`."""
        return self.at(self.find(selectors))

    def find(self, selectors: Sequence[str]) -> list[int]:
        """The same, as positions in `actions`."""
        key = " ".join(selectors)
        if key not in self._positions and (len(selectors) > 1 or ":" in key):
            self._positions[key] = sorted(
                {
                    position
                    for name, _, outcome in (selector.partition(":") for selector in selectors)
                    for position in self._positions[name]
                    if not outcome or self.actions[position].ok is OUTCOMES[outcome]
                }
            )
        return self._positions[key]

    def at(self, positions: Iterable[int]) -> list[Action]:
        return [self.actions[position] for position in positions]
