"""Paired tests of two models on the same rows. Each takes one answer a row from each model, never pooled seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from scipy.stats import chi2
from sklearn.metrics import confusion_matrix
from statsmodels.stats import contingency_tables
from statsmodels.stats.multitest import multipletests

from multicheck.analysis.metrics import Graded

ALPHA = 0.05
EXACT_BELOW = 25  # discordant rows; with fewer, χ² is a poor stand-in for the binomial
RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 50


class McNemar(BaseModel):
    """`b` rows the first model alone has right, and `c` the second alone.

    `statistic` is χ² with the continuity correction or, for the exact test, the smaller of b and c.
    """

    model_config = ConfigDict(frozen=True)

    b: int
    c: int
    statistic: float
    p: float
    exact: bool
    both_right: int
    both_wrong: int


class Bowker(BaseModel):
    """`df` counts the pairs of classes on which the models ever disagree: the others are 0/0 terms."""

    model_config = ConfigDict(frozen=True)

    statistic: float
    df: int
    p: float


class Difference(BaseModel):
    """The second model's weighted F1 less the first's, with a 95% interval."""

    model_config = ConfigDict(frozen=True)

    estimate: float
    low: float
    high: float


def mcnemar(first_right: NDArray[np.bool_], second_right: NDArray[np.bool_]) -> McNemar:
    """Is one model right more often than the other?"""
    table = confusion_matrix(first_right, second_right, labels=[True, False])
    (both_right, b), (c, both_wrong) = table.tolist()
    exact = b + c < EXACT_BELOW
    test = contingency_tables.mcnemar(table, exact=exact, correction=True)
    return McNemar(
        b=b, c=c, statistic=test.statistic, p=test.pvalue, exact=exact, both_right=both_right, both_wrong=both_wrong
    )


def bowker(first: NDArray[np.str_], second: NDArray[np.str_]) -> Bowker:
    """Do answers move from one class to another more often than back? It needs no truths, and gives no direction."""
    if np.array_equal(first, second):
        return Bowker(statistic=0, df=0, p=1)
    table = confusion_matrix(first, second)
    statistic = contingency_tables.SquareTable(table, shift_zeros=False).symmetry().statistic
    df = int(np.count_nonzero(np.triu(table + table.T, k=1)))
    return Bowker(statistic=statistic, df=df, p=chi2.sf(statistic, df))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them stays within the level."""
    return [float(p) for p in multipletests(p_values, method="holm")[1]] if p_values else []


def f1_difference(seeds: Sequence[tuple[Graded, Graded]]) -> Difference:
    """A paired percentile bootstrap of the mean difference over seeds, each given as (first, second).

    A resample draws rows once, for both models and every seed, and then draws the seeds.
    """
    names = [seeds[0][0].truths, *(graded.answers for seed in seeds for graded in seed)]
    codes = np.unique(names, return_inverse=True)[1].reshape(len(names), -1)
    # Rows with the same truth and answers are interchangeable, so it is enough to draw how many there are of each kind.
    kinds, counts = np.unique(codes, axis=1, return_counts=True)

    def differences(weights: NDArray[np.int64]) -> NDArray[np.float64]:  # [resamples, kinds] -> [resamples, seeds]
        f1 = _weighted_f1(kinds[0], kinds[1:], weights)
        return f1[:, 1::2] - f1[:, 0::2]

    random = np.random.default_rng(0)
    drawn = np.concatenate(
        [
            differences(random.multinomial(counts.sum(), counts / counts.sum(), size=_RESAMPLES_AT_ONCE))
            for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
        ]
    )
    means = np.take_along_axis(drawn, random.integers(len(seeds), size=drawn.shape), axis=1).mean(axis=1)
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return Difference(estimate=differences(counts[None]).mean(), low=low, high=high)


def _weighted_f1(
    truths: NDArray[np.int64], answers: NDArray[np.int64], weights: NDArray[np.int64]
) -> NDArray[np.float64]:
    """scikit-learn's weighted F1 for many weightings at once: [rows], [models, rows], [R, rows] -> [R, models]."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    total = np.zeros((len(weights), len(answers)))
    for name in np.unique(truths):
        true, answered = truths == name, answers == name
        support = (shares @ true)[:, None]
        hits, attempts = shares @ (true & answered).T, shares @ answered.T
        total += support * np.divide(2 * hits, support + attempts, out=np.zeros_like(hits), where=hits > 0)
    return total
