"""Sums records up. The result depends on the records alone, not on their order."""

import heapq
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ape._stats.corpus import Aggregate, Items
from ape._stats.labels import by_value, grouping_in, heading_of, label_of
from ape._stats.majority import Votes
from ape._stats.metrics import MetricSums, Sum
from ape._stats.prefix import Prefix
from ape._stats.sequential import ConfidenceSequence, Range
from ape._stats.statistics import Estimate, balanced, estimate, pass_curves
from ape.errors import InputError
from ape.record import (
    STATUSES,
    Group,
    Metric,
    Outcome,
    Role,
    Scoring,
    Status,
    Summary,
    Usage,
    add_by_role,
    no_usage,
)

_DIGITS = 12  # beyond these, the order of a sum would show

type Labels = tuple[str, ...]


class Tally:
    """Running sums for each row. `fields` names those of `[data]` that the summary uses.

    With a `prefix`, other rows add only their spending, and the intervals allow for the stop.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        positions: dict[str, int] | None = None,
        prefix: Prefix | None = None,
    ) -> None:
        self.positions = {} if positions is None else positions
        """Each row's place in the arrays, by its id."""
        self.statuses: Counter[str] = Counter()
        """How many attempts have each status."""
        self._prefix = prefix
        self._in_prefix = set(prefix.ids) if prefix else None
        self._usage = no_usage()
        self._usage_by_role: dict[Role, Usage] = {}
        self._causes: Counter[str] = Counter()
        self._cluster = fields.get("cluster")
        self._weight = fields.get("weight")
        self._average_by = fields.get("average_by")
        self._group_by = grouping_in(fields)
        self._metrics: MetricSums[int] = MetricSums()
        self._scoring = scoring_in(fields)
        self._items = {name: Items(name) for name in self._scoring.corpus}
        self._votes = Votes()
        self._scores = array("d")
        self._attempts = array("I")
        self._completed = array("I")
        self._passes = array("I")
        self._labels: dict[str, dict[int, Any]] = {
            name: {} for name in (self._cluster, self._weight, *self._group_by) if name
        }
        self._reasons: Counter[str] = Counter()
        self._reformatted = 0

    def counts(self, id: str) -> bool:
        """Whether a row's attempts are part of the score."""
        return self._in_prefix is None or id in self._in_prefix

    def add(self, outcome: Outcome, *, with_usage: bool = True) -> None:
        """Count one attempt."""
        if with_usage:
            self.spend(outcome.usage, outcome.usage_by_role)
        if not self.counts(outcome.id):
            return
        row = self.positions.setdefault(outcome.id, len(self.positions))
        status = outcome.status
        if (missing := len(self.positions) - len(self._scores)) > 0:
            for column in (self._scores, self._attempts, self._completed, self._passes):
                column.extend([0] * missing)
        self._scores[row] += outcome.score
        self._attempts[row] += 1
        self._completed[row] += status != Status.ERROR
        self.statuses[status] += 1
        if outcome.cause:
            self._causes[outcome.cause] += 1
        if outcome.metrics or outcome.cause:
            self._metrics.add(row, outcome)
        for items in self._items.values():
            items.add(outcome)
        # Work that is whole when the time runs out is a pass in all but its status.
        passed = status == Status.PASSED or (outcome.unfinished and outcome.score == 1)
        self._passes[row] += passed
        if status != Status.ERROR:
            self._votes.add(row, outcome, passed=passed)
        if status == Status.PASSED:
            self._reformatted += outcome.reformats > 0
        else:
            self._reasons[heading_of(outcome.reason, status)] += 1
        for name, labels in self._labels.items():
            labels[row] = outcome.row.get(name)

    def spend(self, usage: Usage, by_role: Mapping[Role, Usage]) -> None:
        """Count spending that is in no record."""
        self._usage.add(usage)
        for role, part in by_role.items():
            add_by_role(self._usage_by_role, role, part)

    def summary(self, planned: int | None = None) -> Summary:
        """The figures so far."""
        attempts = self.statuses.total()
        rows = array("I", (row for row, count in enumerate(self._attempts) if count))
        completed = array("I", (row for row in rows if self._completed[row]))
        overall = self._score(rows, self._attempts) if rows else None
        of_completed = overall
        if self.statuses[Status.ERROR]:
            of_completed = self._score(completed, self._completed) if completed else None
        for usage in (self._usage, *self._usage_by_role.values()):
            usage.dollars = round(usage.dollars, 10)
        stopped_early = bool(self._prefix and self._prefix.stopped_early)
        is_short = attempts < (planned or 0) and not stopped_early
        summary = Summary(
            rows=len(rows),
            attempts=attempts,
            planned=planned or attempts,
            statuses={s.value: self.statuses[s] for s in STATUSES if self.statuses[s]},
            causes={str(cause): count for cause, count in sorted(self._causes.items())},
            score=overall.mean if overall else None,
            score_completed=of_completed.mean if of_completed else None,
            partial=is_short or self.statuses[Status.ERROR] > 0,
            stopped_early=stopped_early,
            stderr=overall.stderr if overall else None,
            ci95=overall.ci95 if overall else None,
            lower_is_better=self._scoring.lower_is_better,
            metrics={
                name: self._metric(name, self._metrics.by_row(name)) for name in self._metrics.names
            },
            pass_at_k={},
            pass_all_k={},
            reformatted_passes=self._reformatted,
            reasons=dict(heapq.nsmallest(10, self._reasons.items(), lambda r: (-r[1], r[0]))),
            groups={},
            usage=self._usage,
            usage_by_role=dict(sorted(self._usage_by_role.items())),
            cost=self._usage.cost,
        )
        self._add_corpus_metrics(summary)
        if (name := self._scoring.score) and not self._is_mean_of_scores(name, summary):
            self._score_by(name, summary)
        else:
            self._add_curves(completed, summary)
        for field in self._group_by:
            groups = self.groups([field], summary.score_metric)
            summary.groups[field] = {label: group for (label,), group in groups.items()}
        return summary

    def groups(self, fields: Sequence[str], metric: str | None = None) -> dict[Labels, Group]:
        """The score or a metric for each combination of these `group_by` fields, by value."""
        members = defaultdict(list)
        for row, count in enumerate(self._attempts):
            if count:
                members[tuple(self._label(field, row) for field in fields)].append(row)
        ordered = {key: members[key] for key in sorted(members, key=lambda k: [*map(by_value, k)])}
        if metric:
            return dict(self._groups_by_metric(metric, ordered))
        return {
            labels: Group(len(group), *self._score(group, self._attempts))
            for labels, group in ordered.items()
        }

    def ranges(self) -> dict[str, Range]:
        """The score of each row that has an attempt, by its id."""
        rows = {id: row for id, row in self.positions.items() if row < len(self._attempts)}
        rows = {id: row for id, row in rows.items() if self._attempts[row]}
        scores = [self._scores[row] / self._attempts[row] for row in rows.values()]
        ranges = map(self._range, rows.values(), scores, self._weights(list(rows.values())))
        return dict(zip(rows, ranges, strict=True))

    def _range(self, row: int, value: float, weight: float) -> Range:
        open_share = 1 - self._completed[row] / self._attempts[row]
        cluster = self._label(self._cluster, row) if self._cluster else str(row)
        return Range(cluster, weight, value, min(value + open_share, 1))

    def _weights(self, rows: Sequence[int], sizes: Sequence[float] | None = None) -> list[float]:
        """What each of these rows counts for among them."""
        own = self._labels.get(self._weight or "")
        weights = [float(own[row]) for row in rows] if own else [1.0] * len(rows)
        if sizes:
            weights = [weight * size for weight, size in zip(weights, sizes, strict=True)]
        groups = self._labels_of(self._average_by, rows)
        totals = self._prefix.groups if self._prefix else None
        return balanced(weights, groups, totals) if groups else weights

    def _label(self, name: str, row: int) -> str:
        return label_of(self._labels[name][row])

    def _labels_of(self, name: str | None, rows: Sequence[int]) -> list[str] | None:
        return [self._label(name, row) for row in rows] if name else None

    def _score(self, rows: Sequence[int], counts: Sequence[int]) -> Estimate:
        return self._estimate(rows, array("d", (self._scores[row] / counts[row] for row in rows)))

    def _add_curves(self, rows: Sequence[int], summary: Summary) -> None:
        weights = dict(zip(rows, self._weights(rows), strict=True))
        at_k, all_k = pass_curves(
            (self._completed[row], self._passes[row], weight) for row, weight in weights.items()
        )
        majority = {"1": at_k["1"]} if self._votes.are_known else {}
        if majority and len(at_k) > 1:
            majority |= self._votes.curve(weights, most=max(map(int, at_k)))
        summary.pass_at_k = _rounded(at_k)
        summary.pass_all_k = _rounded(all_k)
        summary.majority_at_k = _rounded(majority)

    def _add_corpus_metrics(self, summary: Summary) -> None:
        for name, items in self._items.items():
            try:
                if by_row := items.of(self.positions):
                    summary.metrics[name] = self._corpus_metric(name, by_row)
            except InputError as error:  # the other figures are still worth having
                summary.missing_metrics[name] = str(error)
        summary.metrics = dict(sorted(summary.metrics.items()))

    def _corpus_metric(self, name: str, items: Mapping[str, Sequence[Any]]) -> Metric:
        field = self._cluster
        clusters = {id: self._label(field, self.positions[id]) if field else id for id in items}
        value, stderr, ci95 = Aggregate(self._scoring.corpus[name], items).estimate(clusters)
        is_known = math.isfinite(ci95[0]) and not self._prefix
        return Metric(value, stderr, ci95 if is_known else None, sum(map(len, items.values())))

    def _is_mean_of_scores(self, name: str, summary: Summary) -> bool:
        """Whether the attempts' own scores can stand for the metric that is the score."""
        is_share = name not in self._items and self._metrics.is_share(name)
        metric = summary.metrics.get(name)
        in_every_attempt = metric is None or metric.attempts == summary.attempts
        return is_share and in_every_attempt and not self._scoring.lower_is_better

    def _score_by(self, name: str, summary: Summary) -> None:
        """Put a metric in the place of the mean of scores."""
        metric = summary.metrics.get(name)
        summary.score_metric = name
        summary.score = metric.value if metric else None
        summary.stderr = metric.stderr if metric else None
        summary.ci95 = metric.ci95 if metric else None
        summary.score_completed = None if self.statuses[Status.ERROR] else summary.score

    def _groups_by_metric(
        self, name: str, members: Mapping[Labels, Sequence[int]]
    ) -> Iterator[tuple[Labels, Group]]:
        """A group that gives no figure is left out."""
        ids = {row: id for id, row in self.positions.items()}
        items = self._items.get(name)
        sums = {} if items else self._metrics.by_row(name)
        for labels, group in members.items():
            with suppress(InputError):
                if items and (own_items := items.of([ids[row] for row in group])):
                    metric = self._corpus_metric(name, own_items)
                elif own_sums := {row: sums[row] for row in group if row in sums}:
                    metric = self._metric(name, own_sums)
                else:
                    continue
                yield labels, Group(len(group), metric.value, metric.stderr, metric.ci95)

    def _metric(self, name: str, sums: Mapping[int, Sum]) -> Metric:
        values = [one.points / one.parts for one in sums.values()]
        sizes = [one.parts / self._attempts[row] for row, one in sums.items()]
        is_share = self._metrics.is_share(name)
        value, stderr, ci95 = self._estimate(list(sums), values, sizes, is_share=is_share)
        attempts = sum(one.attempts for one in sums.values())
        return Metric(value, stderr, ci95 if math.isfinite(ci95[0]) else None, attempts)

    def _estimate(
        self,
        rows: Sequence[int],
        values: Sequence[float],
        sizes: Sequence[float] | None = None,
        *,
        is_share: bool = True,
    ) -> Estimate:
        weights = self._weights(rows, sizes)
        clusters = self._labels_of(self._cluster, rows)
        groups = self._labels_of(self._average_by, rows)
        mean, stderr, (low, high) = estimate(values, weights, clusters, groups, is_share=is_share)
        if self._prefix and is_share:
            heaviest = self._prefix.heaviest * max(sizes or [1])
            ranges = map(self._range, rows, values, weights)
            low, high = ConfidenceSequence(heaviest, ranges).interval()
        interval = round(low, _DIGITS), round(high, _DIGITS)
        return Estimate(round(mean, _DIGITS), stderr and round(stderr, _DIGITS), interval)


def scoring_in(fields: Mapping[str, Any]) -> Scoring:
    """What the checker said of its metrics, from the `fields` of a run's metadata."""
    return msgspec.convert(fields["scoring"], Scoring) if "scoring" in fields else Scoring()


def _rounded(curve: Mapping[str, float]) -> dict[str, float]:
    return {k: round(value, _DIGITS) for k, value in curve.items()}
