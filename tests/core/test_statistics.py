import itertools
import random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from ape._stats.statistics import estimate, pass_all_k, pass_at_k
from support.doubling import k_of, right, set_check
from support.endpoint import fail


def test_errors_are_shown_both_ways_and_marked_incomplete(project, bench):
    bench(lambda r: {0: fail(400), 5: "ANSWER: 0"}.get(k_of(r) % 10) or right(r), rows=100)
    shown = project.run(code=1).stdout
    assert "0.800" in shown and "0.889" in shown and "Incomplete" in shown
    summary = project.summary()
    assert summary["statuses"] == {"passed": 80, "failed": 10, "error": 10} and summary["partial"]
    assert (summary["score"], round(summary["score_completed"], 3)) == (0.8, 0.889)
    assert summary["reasons"]["Not the double"] == 10


def test_pass_at_k_is_given_only_where_it_is_defined(project, bench):
    bench(lambda request: "ANSWER: 0", rows=10, run={"runs_per_data": 2})
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = project.run().stderr
    assert project.summary()["pass_at_k"] == {"1": 0, "2": 0}
    assert project.summary()["ci95"] == pytest.approx([0, 0.2775], abs=1e-4)
    assert (
        "ape._stats.statistics" in imports
        and "scipy" not in imports
        and "statsmodels" not in imports
    )


def test_clusters_weights_and_groups_come_from_the_rows(project, bench):
    bench(data={"schema": None, "cluster": "Topic", "weight": "w", "group_by": "topic"})
    project.write("rows.csv", "k,Topic,w\n1,a,1\n2,a,1\n3,b,1\n4,b,5\n")
    set_check(project, "return Passed() if data.k != '4' else Failed()")
    project.run()
    summary = project.summary()
    assert summary["score"] == summary["pass_at_k"]["1"] == 3 / 8
    assert summary["stderr"] == pytest.approx((2 * 2 * (1.25 / 8) ** 2) ** 0.5)
    assert [
        (name, g["rows"], round(g["score"], 3)) for name, g in summary["groups"]["topic"].items()
    ] == [("a", 2, 1), ("b", 2, 0.167)]


def test_the_standard_error_of_263_in_307():
    assert round(estimate([1] * 263 + [0] * 44).stderr, 4) == 0.0200


def test_the_standard_error_agrees_with_scipy():
    values = [random.Random(seed).random() for seed in range(60)]
    assert estimate(values).stderr == pytest.approx(stats.sem(values))
    means = [fmean(group) for group in itertools.batched(values, 3)]
    assert estimate(values, clusters=[i // 3 for i in range(60)]).stderr == pytest.approx(
        stats.sem(means)
    )
    assert estimate([1.0]).stderr is None


@pytest.mark.parametrize(("passes", "rows"), [(0, 10), (10, 10), (5, 10), (263, 307), (4, 1000)])
def test_the_interval_is_wilsons(passes, rows):
    expected = stats.binomtest(passes, rows).proportion_ci(method="wilson")
    assert estimate([1] * passes + [0] * (rows - passes)).ci95 == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("passes", [1, 2, 3])
def test_with_very_few_passes_the_lower_end_is_poissons(passes):
    low, _ = estimate([1] * passes + [0] * (100 - passes)).ci95
    assert low == pytest.approx(stats.chi2.ppf(0.05, 2 * passes) / 200, rel=1e-4)


def test_pass_at_k_and_pass_all_k_are_hypergeometric():
    for runs, passes, k in itertools.product([1, 5, 200], [0, 1, 5], [1, 3, 5]):
        if max(passes, k) <= runs:
            draw = stats.hypergeom(runs, passes, k)
            assert pass_at_k(runs, passes, k) == pytest.approx(draw.sf(0))
            assert pass_all_k(runs, passes, k) == pytest.approx(draw.pmf(k))


def exact_coverage(rows, truth):
    """With one run a row, every outcome can be weighed."""
    likely = range(
        int(stats.binom.ppf(1e-6, rows, truth)), int(stats.binom.isf(1e-6, rows, truth)) + 1
    )
    intervals = [estimate([1] * n + [0] * (rows - n)).ci95 for n in likely]
    return stats.binom.pmf(likely, rows, truth)[
        [low <= truth <= high for low, high in intervals]
    ].sum()


def simulated_coverage(rows, truth, runs, likeness, trials):
    """Rows differ in difficulty: `likeness` is the correlation between two runs of one row."""
    chance, size = np.random.default_rng(rows), 1 / likeness - 1
    difficulty = chance.beta(truth * size, (1 - truth) * size, (trials, rows))
    intervals = (
        estimate(means).ci95 for means in (chance.binomial(runs, difficulty) / runs).tolist()
    )
    return fmean(low <= truth <= high for low, high in intervals)


def test_the_interval_covers_the_truth_without_repeats():
    truths = [0.005, 0.017, *np.linspace(0.05, 0.95, 19), 0.99]
    coverages = [
        exact_coverage(rows, truth) for rows in (10, 15, 30, 100, 300, 1000) for truth in truths
    ]
    assert 0.94 <= fmean(coverages) <= 0.97 and min(coverages) >= 0.90


def test_the_interval_covers_the_truth_with_repeats():
    cases = itertools.product((10, 30, 100, 1000), (0.05, 0.3, 0.5, 0.9), (3, 10), (0.1, 0.5, 0.9))
    coverages = [
        simulated_coverage(*case, trials=200 if case[0] == 1000 else 500) for case in cases
    ]
    assert 0.94 <= fmean(coverages) <= 0.97 and min(coverages) >= 0.90


@pytest.mark.parametrize(("rows", "truth"), [(50, 0.02), (20, 0.05)])
def test_the_interval_covers_the_truth_when_a_few_rows_hold_all_the_passes(rows, truth):
    assert simulated_coverage(rows, truth, runs=20, likeness=0.6, trials=1000) >= 0.90
