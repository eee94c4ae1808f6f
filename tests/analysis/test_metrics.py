import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from multicheck.analysis.metrics import score
from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Stance, Verdict

SM, ST, IM, IT, R = Label
FAILED = Verdict(id="", error="no claim")


def said(label, confidence=1.0, review=False):
    probabilities = dict.fromkeys(Label, (1 - confidence) / 4) | {label: confidence}
    return Verdict(id="", label=label, confidence=confidence, probabilities=probabilities, needs_review=review)


def test_scores_match_a_case_worked_by_hand():
    scores = score([ST, ST, ST, R], [said(ST, 0.95), said(ST, 0.95), said(R, 0.55, review=True), said(R, 0.55)])
    assert scores.accuracy == 0.75
    assert scores.per_class[ST].model_dump() == pytest.approx(
        {"precision": 1, "recall": 2 / 3, "f1": 0.8, "support": 3}
    )
    assert scores.weighted_f1 == pytest.approx((3 * 0.8 + 2 / 3) / 4)
    assert scores.macro_f1 == pytest.approx((0.8 + 2 / 3) / 2)
    assert scores.ece == pytest.approx(0.05)  # 0.95 against 1, and 0.55 against 0.5
    assert (scores.review_rate, scores.unflagged_accuracy) == (0.25, 1)
    assert scores.confusion[ST] == {SM: 0, ST: 2, IM: 0, IT: 0, R: 1}


def test_a_row_that_was_not_judged_is_wrong_and_flagged():
    scores = score([R, R], [said(R, 0.8), FAILED])
    assert (scores.unjudged, scores.accuracy, scores.review_rate) == (1, 0.5, 0.5)
    assert scores.weighted_f1 == pytest.approx(2 / 3)
    assert scores.confusion[R]["unjudged"] == 1
    assert scores.ece == pytest.approx(0.2)  # it states no confidence, and must not dilute the error of those that do


def test_partial_truths_sum_probabilities_over_the_image_half():
    verdict = Verdict(id="", label=R, probabilities={SM: 0.3, ST: 0.3, IM: 0, IT: 0, R: 0.4})
    scores = score([Stance.SUPPORT, R], [verdict, verdict])
    assert list(scores.per_class) == list(Stance)
    assert scores.confusion["Support"]["Support"] == scores.confusion["Refute"]["Support"] == 1
    assert scores.ece == pytest.approx(0.1)


def test_a_partial_truth_does_not_excuse_the_image_half_of_other_rows():
    scores = score([Stance.SUPPORT, SM], [said(ST), said(ST)])
    assert (scores.per_class["Support"].recall, scores.per_class[SM].recall) == (1, 0)


def test_a_class_that_never_occurs_costs_nothing():
    scores = score([ST, R], [said(ST), said(R)])
    assert scores.weighted_f1 == scores.macro_f1 == 1
    assert scores.per_class[IM].support == 0


def test_scores_that_do_not_exist_are_left_out_of_the_metrics():
    scores = score([R], [FAILED])
    assert (scores.ece, scores.unflagged_accuracy, scores.weighted_f1) == (None, None, 0)
    assert not {"ece", "unflagged_accuracy"} & scores.flat().keys()


def test_no_rows_is_an_error():
    with pytest.raises(MultiCheckError, match="no rows"):
        score([], [])


verdicts = st.just(FAILED) | st.builds(said, st.sampled_from(Label), st.floats(0.21, 1), st.booleans())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([*Label, *Stance]), verdicts), min_size=1, max_size=8))
def test_no_score_is_ever_nan_and_no_row_is_lost(rows):
    scores = score(*zip(*rows, strict=True))
    json.dumps(scores.model_dump(), allow_nan=False)
    assert sum(sum(row.values()) for row in scores.confusion.values()) == len(rows)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(Label), st.sampled_from(Label)), max_size=20))
def test_f1_is_scikit_learns(rows):
    truths, labels = zip((SM, ST), *rows, strict=True)
    scores = score(truths, [said(label) for label in labels])
    assert scores.weighted_f1 == pytest.approx(f1_score(truths, labels, average="weighted"))
    assert scores.macro_f1 == pytest.approx(f1_score(truths, labels, average="macro"))
