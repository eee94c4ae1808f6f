"""Judging a table of any size: in bounded memory, resumably, here or on a Ray cluster."""

from multicheck.batch.job import Outcome, predict

__all__ = ["Outcome", "predict"]
