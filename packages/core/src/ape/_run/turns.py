"""The order in which one model's attempts begin."""

import itertools
from collections.abc import Iterator, Sequence

from ape._run.run import Run, Turn
from ape._run.shared import Shared


class Turns:
    """The next attempt is of the benchmark that has the fewest under way.

    So one with slow replies or a slow checker holds only its own share of the workers.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._under_way = dict.fromkeys((run.shared for run in runs), 0)

    def __iter__(self) -> Iterator[Turn]:
        under_way = self._under_way
        left = {part: self._of_conditions(part) for part in under_way}
        while left:
            part = min(left, key=under_way.__getitem__)
            turns = left.pop(part)
            if not part.stop.reason and (turn := next(turns, None)):
                left[part] = turns  # now at the back, so that equals take turns
                under_way[part] += 1
                yield turn

    def ended(self, run: Run) -> None:
        """Call as each attempt ends."""
        self._under_way[run.shared] -= 1

    def _of_conditions(self, part: Shared) -> Iterator[Turn]:
        """One job of each in turn, so that a cap or an outage hits all of them alike."""
        queues = [
            zip(itertools.repeat(run), run.executor.ahead_of(run.jobs()))
            for run in self._runs
            if run.shared is part
        ]
        return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues)))
