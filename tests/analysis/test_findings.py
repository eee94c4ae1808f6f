import math
import re

import pytest

from multicheck.analysis.findings import System, analyse, match_systems
from multicheck.errors import MultiCheckError


@pytest.fixture
def study(answers):
    """Analyses systems given as {name: {seed: pattern}}, each against the first."""

    def run(patterns):
        systems = [
            System(name, {seed: answers(pattern) for seed, pattern in seeds.items()})
            for name, seeds in patterns.items()
        ]
        first, *others = patterns
        return analyse(systems, [(first, other) for other in others], match_systems(systems))

    return run


def right(count):
    return "1" * count + "0" * (20 - count)


def test_seeds_are_not_pooled_as_rows(study):
    findings = study({"a": dict.fromkeys("1234", right(10)), "b": dict.fromkeys("1234", right(14))})
    (comparison,) = findings.comparisons
    assert (comparison.mcnemar.c, comparison.mcnemar.p) == (4, 0.125)  # pooled, it would be 16 and 0.00003
    assert comparison.better is None


def test_the_weakest_seed_stands_for_a_comparison(study):
    (comparison,) = study({"a": {"1": right(0), "2": right(5)}, "b": {"2": right(13), "1": right(20)}}).comparisons
    assert [seed.mcnemar.c for seed in comparison.seeds] == [20, 8]
    assert (comparison.mcnemar.c, comparison.bowker.statistic, comparison.better) == (8, 8, "b")


def test_seeds_that_point_opposite_ways_name_no_winner(study):
    (comparison,) = study({"a": {"1": right(0), "2": right(20)}, "b": {"1": right(20), "2": right(0)}}).comparisons
    assert comparison.better is None
    assert "depends on the seed" in comparison.conclusion()


def test_holms_correction_can_take_a_win_away(study):
    patterns = {"a": {"": right(10)}, "b": {"": right(16)}}
    assert study(patterns).comparisons[0].better == "b"
    corrected = study(patterns | {"c": {"": right(11)}}).comparisons[0]
    assert (corrected.mcnemar.p, corrected.mcnemar_holm_p, corrected.better) == (1 / 32, 1 / 16, None)


def test_a_model_with_one_run_meets_every_seed(study):
    (comparison,) = study({"untrained": {"": right(10)}, "b": {"1": right(11), "2": right(12)}}).comparisons
    assert [(seed.seed, seed.mcnemar.c) for seed in comparison.seeds] == [("1", 1), ("2", 2)]


def test_seeds_without_a_partner_are_reported(study):
    findings = study({"a": dict.fromkeys("12", right(5)), "b": dict.fromkeys("23", right(5))})
    assert "only on the seeds that both have" in findings.notes[0]
    with pytest.raises(MultiCheckError, match="no seed in common"):
        study({"a": dict.fromkeys("12", right(5)), "b": dict.fromkeys("34", right(5))})


def test_metrics_are_finite_and_distinct_whatever_the_names(study):
    flat = study(
        {"模型": {"1": right(10), "2": right(12)}, "модель": {"1": right(10)}, "../a+b": {"1": right(0)}}
    ).flat()
    assert flat["unnamed/accuracy"] == pytest.approx(0.55)
    assert flat["unnamed/accuracy_std"] == pytest.approx(0.1 / math.sqrt(2))
    assert flat["unnamed_2/accuracy"] == 0.5
    assert flat["a-b_vs_unnamed/mcnemar_b"] == 10
    assert all(re.fullmatch(r"[\w-]+/\w+", name, re.ASCII) and math.isfinite(value) for name, value in flat.items())


def test_two_systems_cannot_share_a_title(answers):
    with pytest.raises(MultiCheckError, match="2 systems are called 'a'"):
        match_systems([System("a", {"": answers("1")})] * 2)
