import pytest

from multicheck.analysis.predictions import Prediction, Predictions
from multicheck.schema import Label


@pytest.fixture
def answers():
    """Makes predictions on rows that are all Refute, from a string such as "110": 1 for a right answer."""

    def make(pattern, source="file"):
        labels = [Label.REFUTE if mark == "1" else Label.SUPPORT_TEXT for mark in pattern]
        rows = [Prediction(id=str(id), label=label, truth=Label.REFUTE) for id, label in enumerate(labels)]
        return Predictions(source, {row.id: row for row in rows})

    return make
