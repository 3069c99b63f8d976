"""Every statistic that APE reports. Rows are the sample; repeats of a row are not independent."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Z95 = 1.959963984540054
"""Standard errors on each side of a 95% interval."""

# The 5% points of chi-squared with 2x degrees of freedom, halved, for x = 0 to 3 successes.
_POISSON_LOW = (0.0, 0.051293, 0.355362, 0.817691)
# A small group often shows no spread by chance. timings/intervals.py shows that so many suffice.
_IMAGINED_IN_GROUPS = 8
_LARGEST_EXPONENT = 700
_STUDENT = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582)


class Estimate(NamedTuple):
    """A mean, and how sure it is."""

    mean: float
    stderr: float | None
    """None for a single row or cluster."""
    ci95: tuple[float, float]


def estimate(
    values: Sequence[float],
    weights: Sequence[float] | None = None,
    clusters: Sequence[Hashable] | None = None,
    groups: Sequence[Hashable] | None = None,
    *,
    is_share: bool = True,
) -> Estimate:
    """The mean of the rows' values, with its standard error and interval.

    Each of the `groups` has a fixed share of the mean, so only the spread within it adds error.
    A share is from 0 to 1. Any other value gets Student's interval, which one row leaves endless.
    """
    weights = weights or [1.0] * len(values)
    total = math.fsum(weights)
    mean = math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / total
    residuals: Iterable[float] = (w * (v - mean) for v, w in zip(values, weights, strict=True))
    most_effective = math.inf
    if groups is not None and len(set(groups)) > 1:
        units = clusters or range(len(values))
        sizes = Counter(group for group, _ in set(zip(groups, units, strict=True)))
        residuals = _within(groups, list(residuals), weights, sizes, len(set(units)))
        most_effective = _freedom_within(groups, weights, sizes) / _IMAGINED_IN_GROUPS
    if clusters is not None:
        residuals = _sums(residuals, clusters).values()
        weights = list(_sums(weights, clusters).values())
    squares = array("d", (r * r for r in residuals))
    variance = math.fsum(squares) / total**2
    # If a few rows make up most of the variance, it is only as sure as that effective number.
    effective = math.fsum(squares) ** 2 / (math.fsum(s * s for s in squares) or 1)
    count = len(weights)
    stderr = math.sqrt(variance * count / (count - 1)) if count > 1 else None
    if not is_share:
        reach = math.inf if stderr is None else stderr * _student(_freedom(count, effective))
        return Estimate(mean, stderr, (mean - reach, mean + reach))
    size = total**2 / math.fsum(w * w for w in weights)
    size = _effective_size(mean, variance, size, min(effective, most_effective))
    return Estimate(mean, stderr, wilson(mean, size))


def jackknifed(value: float, without_each: Sequence[float], *, log_scale: bool = False) -> Estimate:
    """A figure that is no mean, from its values without each block of rows in turn.

    The interval is Student's. It is endless if the blocks show no spread to go by.
    """
    if len(set(without_each)) < 2:
        return Estimate(value, None, (-math.inf, math.inf))
    if log_scale and min(value, *without_each) > 0:
        _, error, (low, high) = jackknifed(math.log(value), list(map(math.log, without_each)))
        ends = math.exp(low), math.exp(min(high, _LARGEST_EXPONENT))
        return Estimate(value, error and error * value, ends)
    count = len(without_each)
    offsets = pseudo_values(0, without_each)
    stderr = math.hypot(*offsets) / math.sqrt(count * (count - 1))
    reach = stderr * _student(count - 1)
    return Estimate(value, stderr, (value - reach, value + reach))


def pseudo_values(value: float, without_each: Sequence[float]) -> list[float]:
    """The jackknife's value for each block, shifted so that their mean is the figure itself."""
    mean = math.fsum(without_each) / len(without_each)
    return [value + (len(without_each) - 1) * (mean - rest) for rest in without_each]


def balanced(
    weights: Sequence[float],
    groups: Sequence[Hashable],
    totals: Mapping[Any, float] | None = None,
) -> list[float]:
    """The weights by which a mean of rows is the mean of the groups' means.

    `totals` is each group's whole weight, if these rows are only a random part of it.
    """
    totals = totals or _sums(weights, groups)
    return [weight / totals[group] for weight, group in zip(weights, groups, strict=True)]


def wilson(mean: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval, with Brown, Cai and DasGupta's repair for very few successes."""
    return _lower(mean, size), 1 - _lower(1 - mean, size)


def pass_at_k(runs: int, passes: int, k: int) -> float:
    """The unbiased estimate that at least one of k runs passes."""
    return 1 - math.comb(runs - passes, k) / math.comb(runs, k)


def pass_all_k(runs: int, passes: int, k: int) -> float:
    """The unbiased estimate that all of k runs pass (pass^k)."""
    return math.comb(passes, k) / math.comb(runs, k)


def pass_curves(
    rows: Iterable[tuple[int, int, float]],
) -> tuple[dict[str, float], dict[str, float]]:
    """pass@k and pass^k from each row's runs, passes and weight, for each k that all rows allow."""
    shapes: dict[tuple[int, int], float] = defaultdict(float)
    for runs, passes, weight in rows:
        shapes[runs, passes] += weight
    most = min((runs for runs, _ in shapes), default=0)
    total = sum(shapes.values())
    ks = [k for k in range(1, most + 1) if k <= 100 or k == most]

    def mean(chance: Callable[[int, int, int], float], k: int) -> float:
        return math.fsum(weight * chance(*shape, k) for shape, weight in shapes.items()) / total

    return {str(k): mean(pass_at_k, k) for k in ks}, {str(k): mean(pass_all_k, k) for k in ks}


def _sums(values: Iterable[float], labels: Iterable[Hashable]) -> dict[Hashable, float]:
    members = defaultdict(list)
    for value, label in zip(values, labels, strict=True):
        members[label].append(value)
    return {label: math.fsum(group) for label, group in members.items()}


def _within(
    groups: Sequence[Hashable],
    residuals: Sequence[float],
    weights: Sequence[float],
    sizes: Mapping[Hashable, int],
    count: int,
) -> Iterator[float]:
    """The residuals from each group's own mean. A group of one cluster shows no spread of its own.

    `sizes` and `count` are of clusters, in each group and in all. The residuals are scaled so that
    the correction for a small sample is each group's, not the whole's.
    """
    offsets = _sums(residuals, groups)
    totals = _sums(weights, groups)
    for group, residual, weight in zip(groups, residuals, weights, strict=True):
        if (size := sizes[group]) == 1:
            yield residual
        else:
            own = residual - weight * offsets[group] / totals[group]
            yield own * math.sqrt(size / (size - 1) * (count - 1) / count)


def _freedom_within(
    groups: Sequence[Hashable], weights: Sequence[float], sizes: Mapping[Hashable, int]
) -> float:
    """Welch's degrees of freedom, if the rows of all groups had the same spread."""
    variances = _sums((weight * weight for weight in weights), groups)
    doubt = math.fsum(one**2 / max(sizes[group] - 1, 1) for group, one in variances.items())
    return math.fsum(variances.values()) ** 2 / doubt


def _freedom(count: int, effective: float) -> int:
    """Satterthwaite's degrees of freedom, which are fewer where the values have a long tail."""
    excess = 1 / effective - 1 / count if effective else 0
    return min(count - 1, round(2 / excess)) if excess > 0 else count - 1


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t. Beyond the table, a series gives it to within 0.3%."""
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    first = (Z95**3 + Z95) / 4
    second = (5 * Z95**5 + 16 * Z95**3 + 3 * Z95) / 96
    third = (3 * Z95**7 + 19 * Z95**5 + 17 * Z95**3 - 15 * Z95) / 384
    return Z95 + first / freedom + second / freedom**2 + third / freedom**3


def _effective_size(mean: float, variance: float, size: float, effective: float) -> float:
    """How many pass-or-fail rows would be as informative. For such rows, it is their number."""
    widest = mean * (1 - mean)
    if widest < 1e-12:
        return size
    spread = variance * size / widest
    # One imagined pass-or-fail row steadies a spread that rests on few.
    return size * (effective + 1) / (spread * effective + 1)


def _lower(mean: float, size: float) -> float:
    z2 = Z95**2 / size
    low = (mean + z2 / 2 - math.sqrt(z2 * max(mean * (1 - mean), 0) + z2**2 / 4)) / (1 + z2)
    successes = round(mean * size, 9)
    if successes <= (3 if size > 50 else 2):
        whole = min(int(successes), 2)
        start, end = _POISSON_LOW[whole : whole + 2]
        low = min(low, (start + (end - start) * (successes - whole)) / size)
    return max(low, 0.0)
