import math
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import bootstrap

from multicheck.analysis.metrics import grade
from multicheck.analysis.significance import bowker, f1_difference, holm, mcnemar
from multicheck.schema import Label, Verdict

LABELS = list(Label)


def discordant(b, c):
    first = [True] * b + [False] * c + [True] * 7 + [False] * 3
    second = [False] * b + [True] * c + [True] * 7 + [False] * 3
    return mcnemar(np.array(first), np.array(second))


def moves(counts):
    """Two models' answers, from how often the first says one class while the second says another."""
    return np.array([pair for pair, count in counts.items() for _ in range(count)]).T


def test_mcnemar_is_exact_for_small_counts():
    test = discordant(1, 9)
    assert (test.b, test.c, test.both_right, test.both_wrong, test.exact) == (1, 9, 7, 3, True)
    assert test.p == pytest.approx(2 * (1 + 10) / 2**10)


def test_mcnemar_is_chi_squared_with_continuity_correction_for_large_counts():
    test = discordant(10, 30)
    assert not test.exact
    assert test.statistic == pytest.approx((20 - 1) ** 2 / 40)
    assert test.p == pytest.approx(math.erfc(math.sqrt(9.025 / 2)))


def test_mcnemar_does_not_underflow_at_the_papers_size():
    test = discordant(100, 1500)
    assert test.p == pytest.approx(math.erfc(math.sqrt(1399**2 / 1600 / 2)), rel=1e-6, abs=0)
    assert test.p > 0


@pytest.mark.parametrize(
    ("statistic", "p", "one_way", "uneven"),
    [
        (91.85, 2.33e-15, 91, [(12, 8), (39, 41)]),
        (82.03, 2.00e-13, 82, [(99, 101), (199, 201)]),
        (75.64, 3.56e-12, 75, [(23, 27), (23, 27)]),
    ],
)
def test_bowker_gives_the_papers_p_values(statistic, p, one_way, uneven):
    cells = [(one_way, 0), *uneven]
    cells += [(1, 1)] * (10 - len(cells))
    counts = {}
    for (row, column), (above, below) in zip(combinations("abcde", 2), cells, strict=True):
        counts |= {(row, column): above, (column, row): below}
    test = bowker(*moves(counts))
    assert (test.statistic, test.df) == (pytest.approx(statistic), 10)
    # The paper's figures have three digits, and are in steps of 2**-53, as 1 - cdf gives them.
    assert test.p == pytest.approx(p, rel=0.005, abs=2**-53)
    half = statistic / 2
    exact = math.exp(-half) * sum(half**k / math.factorial(k) for k in range(5))
    assert test.p == pytest.approx(exact, rel=1e-9, abs=0)


def test_bowker_leaves_out_classes_that_are_never_confused():
    test = bowker(*moves({("a", "b"): 6, ("b", "a"): 2, ("a", "c"): 4, ("c", "c"): 9, ("d", "d"): 5}))
    assert (test.statistic, test.df) == (pytest.approx(16 / 8 + 16 / 4), 2)
    assert test.p == pytest.approx(math.exp(-3))


def test_bowker_does_not_underflow_where_the_paper_prints_zero():
    assert bowker(*moves({("a", "b"): 166, ("a", "c"): 1, ("c", "a"): 1})).p == pytest.approx(
        math.exp(-83), rel=1e-9, abs=0
    )


def test_bowker_gives_no_direction():
    first, second = moves({("a", "b"): 9, ("b", "c"): 3, ("b", "a"): 1})
    assert bowker(first, second) == bowker(second, first)


def test_holm_matches_a_case_worked_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def noisy(truths, skill, random):
    labels = [truth if random.random() < skill else LABELS[random.integers(5)] for truth in truths]
    return grade(truths, [Verdict(id="", label=label) for label in labels])


@pytest.fixture
def models():
    random = np.random.default_rng(1)
    truths = [LABELS[index] for index in random.choice(5, 400, p=[0.5, 0.3, 0.19, 0.01, 0])]
    return noisy(truths, 0.5, random), noisy(truths, 0.7, random)


def test_the_interval_agrees_with_scipys_bootstrap(models):
    first, second = models

    def f1(graded, rows):
        truths, answers = graded.truths[rows], graded.answers[rows]
        sizes = {name: (truths == name).sum() for name in set(truths)}
        hits = {name: ((truths == name) & (answers == name)).sum() for name in sizes}
        return sum(n * 2 * hits[name] / (n + (answers == name).sum()) for name, n in sizes.items()) / len(rows)

    expected = bootstrap(
        (np.arange(400),), lambda rows: f1(second, rows) - f1(first, rows), n_resamples=1500, method="percentile", rng=0
    ).confidence_interval
    difference = f1_difference([models])
    assert difference.estimate == pytest.approx(second.scores().weighted_f1 - first.scores().weighted_f1)
    assert (difference.low, difference.high) == pytest.approx((expected.low, expected.high), abs=0.007)


def test_repeating_a_seed_does_not_narrow_the_interval(models):
    once, repeated = f1_difference([models]), f1_difference([models] * 4)
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.1)


def test_a_lead_that_comes_from_one_seed_is_not_certain(models):
    worse, better = models
    difference = f1_difference([(worse, better), (worse, worse), (worse, worse)])
    assert difference.low <= 0 < difference.estimate


def test_identical_predictions_show_no_difference(models):
    model = models[0]
    assert mcnemar(model.right, model.right).model_dump(include={"b", "c", "p"}) == {"b": 0, "c": 0, "p": 1}
    assert bowker(model.answers, model.answers).model_dump() == {"statistic": 0, "df": 0, "p": 1}
    assert f1_difference([(model, model)]).model_dump() == {"estimate": 0, "low": 0, "high": 0}
