"""What a run leaves behind: a record for each attempt, and their summary."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ape._base.status import STATUSES, Cause, Status
from ape.messages import Message

__all__ = [
    "FORMAT",
    "STATUSES",
    "Cause",
    "Corpus",
    "Group",
    "Metric",
    "Outcome",
    "Record",
    "Role",
    "Scoring",
    "Status",
    "Summary",
    "Usage",
    "Verdict",
    "add_by_role",
    "no_usage",
]

FORMAT = 2
"""The version of the output format."""

type Role = Literal["model", "helper", "judge", "user"]
"""Whom a call was for: the model under test, its helper, a checker or a simulated user."""


class Usage(Struct, omit_defaults=True, gc=False):
    """What model calls took. Cached and reasoning tokens are part of input and output."""

    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    long_cache_tokens: int = 0
    """Those of `cache_write_tokens` that are kept for an hour or more, at twice the price."""
    estimated_tokens: int = 0
    """A guess at the calls that reported no usage, so that caps still work."""
    unpriced_calls: int = 0
    dollars: float = 0.0
    """What caps count: the cost, as far as it is known or estimated."""
    saved: float = 0.0
    """Dollars that the provider's cache and batches took off the price."""

    @property
    def tokens(self) -> int:
        """All tokens, as caps count them."""
        return self.input_tokens + self.output_tokens + self.estimated_tokens

    @property
    def cost(self) -> float | None:
        """Dollars, or None if the price or usage of any call is unknown."""
        return None if self.unpriced_calls else round(self.dollars, 10)

    def add(self, other: "Usage") -> None:
        """Add another's counts to these."""
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.dollars += other.dollars
        # A field is slow to set, and most calls have nothing for these.
        if other.cached_tokens or other.cache_write_tokens or other.long_cache_tokens:
            self.cached_tokens += other.cached_tokens
            self.cache_write_tokens += other.cache_write_tokens
            self.long_cache_tokens += other.long_cache_tokens
        if other.reasoning_tokens:
            self.reasoning_tokens += other.reasoning_tokens
        if other.estimated_tokens:
            self.estimated_tokens += other.estimated_tokens
        if other.unpriced_calls:
            self.unpriced_calls += other.unpriced_calls
        if other.saved:  # a sum of 0.0 would be written out, as the default is not
            self.saved = round(self.saved + other.saved, 12)


def no_usage() -> Usage:
    """A count to add to."""
    return Usage(0, 0, 0)


def add_by_role(totals: dict[Role, Usage], role: Role, usage: Usage) -> None:
    """Add to one role's count."""
    if role in totals:
        totals[role].add(usage)
    else:
        totals[role] = replace(usage)


class Verdict(Struct):
    """How an attempt ended."""

    status: Status
    score: float = 0.0
    reason: str | None = None
    metadata: dict[str, Any] = {}
    solution: str | None = None
    seconds: float = 0.0
    """What the checker took."""
    cause: Cause | None = None
    metrics: dict[str, float | list[float]] = {}
    time_limit: float | None = None
    vote: str | None = None
    corpus: dict[str, Any] = {}


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """A record without its transcript, which is much quicker to read."""

    id: str
    run: int
    status: Status
    cause: Cause | None = None
    """None if the status is the checker's own verdict."""
    score: float
    metrics: dict[str, float | list[float]] = {}
    corpus: dict[str, Any] = {}
    """The attempt's item for each metric over the whole corpus."""
    answer: str | None
    """The text that was graded; None if there was none."""
    reason: str | None
    """For people to read. Programs use `cause`."""
    metadata: dict[str, Any]
    solution: str | None = None
    vote: str | None = None
    """The same for equal answers at this row, if the checker can tell them."""
    row: dict[str, Any]
    usage: Usage
    usage_by_role: dict[Role, Usage] = {}
    cost: float | None
    started: str
    seconds: float
    checker_seconds: float
    steps: int
    reformats: int = 0
    """How many answers were rejected before `answer`."""
    answers: tuple[str, ...] = ()
    """Every answer in order, where there were several."""
    unfinished: bool = False
    """Whether time ran out, and the work so far was graded."""
    out_of_steps: bool = False
    """Whether the model was not done at its last step."""
    time_limit: float | None = None
    """The seconds of the `[run]` limit that ran out."""
    workspace: str | None = None

    @property
    def was_checked(self) -> bool:
        """Whether the checker gave the verdict, as it does not for a refusal or a cut-off reply."""
        return not self.cause or (self.status, self.cause) == (Status.FAILED, Cause.MAX_STEPS)


class Record(Outcome, kw_only=True, omit_defaults=True):
    """All that is kept of one attempt: one line of results.jsonl."""

    transcript: list[Message]


class Corpus(Struct, frozen=True):
    """How the items of all attempts give one figure, such as F1 or BLEU."""

    aggregate: str
    """A registered factory. Called with `options`, it gives a function of the list of items."""
    options: dict[str, Any] = {}
    log_scale: bool = False
    """Whether the interval is taken for the figure's logarithm, as suits a perplexity."""


class Scoring(Struct, frozen=True):
    """How a checker's metrics are summed up, where a mean of scores from 0 to 1 will not do."""

    score: str | None = None
    """The metric that is the run's score."""
    lower_is_better: bool = False
    corpus: dict[str, Corpus] = {}
    """The metrics that are no mean, by name."""


class Group(Struct):
    """The score of the rows that share one value of a `[data] group_by` field."""

    rows: int
    score: float
    stderr: float | None
    ci95: tuple[float, float] | None


class Metric(Struct):
    """The mean of a number that the checker names, or of its lists; or a corpus's figure."""

    value: float
    stderr: float | None
    ci95: tuple[float, float] | None
    attempts: int
    """How many attempts count in it."""


class Summary(Struct, kw_only=True):
    """The numbers of a run: summary.json, and what `ape.run` returns."""

    benchmark: str = ""
    model: str = ""
    condition: str | None = None
    rows: int
    attempts: int
    planned: int
    statuses: dict[str, int]
    causes: dict[str, int]
    score: float | None
    score_completed: float | None
    partial: bool
    stderr: float | None
    ci95: tuple[float, float] | None
    score_metric: str | None = None
    """The metric that `score` is, if that is not the mean of the attempts' scores."""
    lower_is_better: bool = False
    metrics: dict[str, Metric] = {}
    missing_metrics: dict[str, str] = {}
    """Why a metric over the whole corpus could not be computed, by its name."""
    pass_at_k: dict[str, float]
    pass_all_k: dict[str, float]
    majority_at_k: dict[str, float] = {}
    reformatted_passes: int
    reasons: dict[str, int]
    groups: dict[str, dict[str, Group]]
    usage: Usage
    usage_by_role: dict[Role, Usage]
    cost: float | None
    excluded: dict[str, str] = {}
    """The reason for each row that `[data] exclude` left out, by its id."""
    stopped: str | None = None
    stopped_early: bool = False
    """Whether `until_decided` or `precision` was met before the last row."""
    note: str | None = None
