"""Pairs to verdicts: the one inference path, for Python, the CLI, batch jobs, MLflow and the service."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, tee
from pathlib import Path
from typing import Self

from multicheck.cache import Cache
from multicheck.errors import MultiCheckError, log_unexpected
from multicheck.loading import Loader
from multicheck.model.architecture import INFERENCE_BATCH
from multicheck.model.bundle import load_bundle
from multicheck.model.hardware import best_device
from multicheck.model.manifest import read_manifest
from multicheck.registry import Resolved, resolve
from multicheck.schema import LoadedPair, Pair, Verdict


class Verifier:
    """A model that is ready to judge.

    >>> verifier = Verifier.load()
    >>> [verdict] = verifier.verify([Pair(claim="The bridge is closed.", document="Police shut the bridge at noon.")])
    """

    def __init__(self, bundle: Resolved, cache: Cache | None = None) -> None:
        """With a cache, models that share frozen encoders run them once on rows that they are all scored on."""
        manifest = read_manifest(bundle.folder)
        self.name = bundle.name
        self.recipe = manifest.recipe
        self.fingerprint = manifest.fingerprint
        self._cache = cache
        self._model = load_bundle(bundle.folder).to(best_device())

    @classmethod
    def load(cls, model: str | Path | None = None) -> Self:
        """`model` is a bundle folder, an MLflow URI or `default`. Left out, it is the champion, or else `default`."""
        return cls(resolve(model))

    def verify(self, pairs: Iterable[Pair]) -> list[Verdict]:
        """A verdict for each pair, in order. A pair that cannot be judged gets one with `error` and no label."""
        if isinstance(pairs, Pair):
            raise TypeError("verify takes a list of pairs: write verify([pair]).")
        return list(self.stream(pairs))

    def stream(self, pairs: Iterable[Pair]) -> Iterator[Verdict]:
        """`verify` in bounded memory. A pair with no id gets its position, counted from 0."""
        named, to_load = tee(
            pair if pair.id is not None else pair.model_copy(update={"id": str(position)})
            for position, pair in enumerate(pairs)
        )
        outcomes = zip(named, self._loader.load_all(to_load), strict=True)
        while batch := list(islice(outcomes, INFERENCE_BATCH)):
            verdicts = iter(self.judge_each([loaded for _, loaded in batch if isinstance(loaded, LoadedPair)]))
            for pair, loaded in batch:
                failed = isinstance(loaded, MultiCheckError)
                yield Verdict(id=str(pair.id), error=str(loaded)) if failed else next(verdicts)

    def judge(self, pairs: Sequence[LoadedPair]) -> list[Verdict]:
        """The model alone, for pairs with nothing left to fetch or read."""
        verdicts = self._model.judge(pairs, self._cache)
        return [verdict.model_copy(update={"model": self.name}) for verdict in verdicts]

    def judge_each(self, pairs: Sequence[LoadedPair]) -> list[Verdict]:
        """`judge`, where a pair that breaks the model gets an error and costs its neighbours nothing."""
        try:
            return self.judge(pairs)
        except Exception as error:  # noqa: BLE001 (torch and tokenizers raise anything)
            if len(pairs) == 1:
                return [Verdict(id=pairs[0].id, error=f"The model could not judge this pair. {log_unexpected(error)}")]
        return [verdict for pair in pairs for verdict in self.judge_each([pair])]

    @cached_property
    def _loader(self) -> Loader:
        return Loader(self.recipe.ocr.overridden())
