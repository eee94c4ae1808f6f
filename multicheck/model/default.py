"""The default model: the paper's fusion and contrastive head, on top of a reader. docs/default-model.md explains it."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from multicheck.cache import Cache
from multicheck.lazy import Lazy
from multicheck.model import backbones
from multicheck.model.architecture import INFERENCE_BATCH, Architecture, Checkpoints, Output, in_batches
from multicheck.model.augmentation import augment, strangers
from multicheck.model.calibration import MIN_ROWS, Calibration
from multicheck.model.copies import has_copy
from multicheck.model.debunks import DenialDetector, Doubt
from multicheck.model.frozen import feature_cache
from multicheck.model.fusion import ContrastiveHead, Fusion, Projection
from multicheck.model.hardware import best_runtime
from multicheck.model.head import Head, Passages, prior
from multicheck.model.losses import truth_mask
from multicheck.model.reader import Reader, Selector
from multicheck.model.reasons import passages_used, reasons_for_review
from multicheck.model.recipe import DefaultRecipe
from multicheck.model.selection import Evidence, gather_evidence
from multicheck.model.text import Tokens
from multicheck.ocr.quality import legible
from multicheck.schema import Example, Label, LoadedPair, Side, Stance, Verdict

_SELECTED_AT_ONCE = 256  # pairs
_UNTRAINED = Calibration(thresholds=dict.fromkeys(Stance, 0.7))  # the prior is softened already
_SWAPS = 1000
_SWAPS_INSUFFICIENT = 0.935  # not all: now and then another row's document does bear on a claim
_MAX_STRICTNESS = 3.0
_IMAGE_ROWS = 1024  # are enough to place one threshold


class Item(NamedTuple):
    evidence: Evidence
    sides: backbones.Item
    is_copy: bool


class Batch(NamedTuple):
    passages: Passages
    readings: Tensor | Tokens  # of the passages that are present, in order
    sides: backbones.Batch
    is_copy: Tensor  # [B]
    keys: Tensor  # [B, 2], equal where rows have the same claim, or the same passages


class Default(Architecture[Item, Batch]):
    recipe: DefaultRecipe

    def __init__(self, recipe: DefaultRecipe, checkpoints: Checkpoints) -> None:
        super().__init__(recipe)
        self.calibration = _UNTRAINED
        self.selector = Selector(checkpoints["selector"], best_runtime(recipe))
        self.reader = Reader(checkpoints["reader"], best_runtime(recipe))
        self.detector = DenialDetector(self.selector, self.reader)
        self.backbones = backbones.Backbones(recipe, checkpoints, reduced=recipe.reduced_decoding)
        self.project = Projection(self.backbones.text.width, self.backbones.image.width, recipe.latent_size)
        self.fuse = Fusion(recipe)
        self.contrast = ContrastiveHead(recipe) if recipe.contrastive_weight else None
        self.head = Head(recipe, self.reader.state_width)

    def augment(self, examples: Sequence[Example]) -> Sequence[Example]:
        return augment(examples, self.recipe)

    def prepare(self, pairs: Sequence[LoadedPair], cache: Cache | None = None) -> Sequence[Item]:
        steps, rows = (self.selector, self.reader, self.detector, self.recipe), range(len(pairs))
        # The readings of a reader that still learns serve only to find denials, and are not worth keeping.
        kept = cache if self.reader.network is None else None
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # on the cores that the steps below leave idle
            found = pool.map(lambda row: bool(self.recipe.copy_bonus) and has_copy(pairs[row], cache), rows)
            try:
                chunks = in_batches(pairs, _SELECTED_AT_ONCE)
                evidence = [one for chunk in chunks for one in gather_evidence(chunk, *steps, kept)]
                sides = self.backbones.prepare(Lazy(lambda row: self._narrowed(pairs[row], evidence[row]), rows), cache)
                copies = list(found)
            finally:
                pool.shutdown(cancel_futures=True)
        return Lazy(lambda row: Item(evidence[row], sides[row], copies[row]), rows)

    def collate(self, items: Sequence[Item]) -> Batch:
        evidence = [item.evidence for item in items]
        table = torch.zeros(len(items), max(1, *(len(found.passages) for found in evidence)), len(Passages._fields))
        for row, found in enumerate(evidence):
            words = len(found.claim.split())
            rows = [[1, p.similarity, p.overlap, found.rivals, words, p.doubt is Doubt.DENIED] for p in found.passages]
            table[row, : len(rows)] = torch.tensor(rows).view(-1, table.shape[-1])
        present, similarity, overlap, rivals, claim_words, denied = table.unbind(-1)
        texts = [(found.claim, found.passages[0].text if found.passages else "") for found in evidence]
        return Batch(
            Passages(present.bool(), similarity, overlap, rivals, claim_words, denied.bool()),
            self._readings(evidence),
            self.backbones.collate([item.sides for item in items]),
            torch.tensor([item.is_copy for item in items]),
            torch.tensor([[zlib.crc32(text.encode()) for text in pair] for pair in texts]),
        )

    def forward(self, batch: Batch, truths: Tensor | None = None) -> Output:
        readings, passages = self._read(batch)
        features = self.backbones(batch.sides)
        # Encoders differ in scale by orders of magnitude, and one learning rate must suit them all.
        text, image = (F.layer_norm(part, part.shape[-1:]) for part in (features.text, features.image))
        claim, document = self.project(backbones.Features(text, image, features.has_image))  # [B, 2h] each
        fused = self.fuse(claim, document)
        with torch.autocast(fused.device.type, enabled=False):
            fused = F.layer_norm(fused.float(), fused.shape[-1:])
            logits = self.head(
                readings, passages, fused, self._likeness(features, batch), features.has_image.all(dim=1)
            )
        if truths is None:
            return Output(logits, logits.new_zeros(()))
        loss = self.head.penalty()
        if self.contrast is not None:
            matched = ~truths[:, 2:4].any(dim=1)  # an Insufficient document may be about something else altogether
            loss = loss + self.contrast(claim[matched], document[matched], batch.keys.to(matched.device)[matched])
        return Output(logits, loss)

    @torch.no_grad()
    def adapt(self, items: Sequence[Item], truths: Tensor) -> None:
        """Each image encoder has its own scale of cosines, so put the threshold where the fewest rows are wrong."""
        self.head.rows.fill_(len(items))
        alike, unlike = truths[:, [0, 2]].any(dim=1), truths[:, [1, 3]].any(dim=1)
        rows = (alike != unlike).nonzero()[:_IMAGE_ROWS, 0]
        if min(int(alike[rows].sum()), int(unlike[rows].sum())) < 5:
            return
        self.eval()
        batches = (self.collate([items[row] for row in part.tolist()]) for part in rows.split(INFERENCE_BATCH))
        likeness, order = torch.cat([self._likeness(self.backbones(b.sides), b) for b in batches]).cpu().sort()
        gain = torch.where(alike[rows][order], -1, 1).cumsum(0)[:-1]  # of a cut after each row
        self.head.image_threshold.fill_(((likeness[:-1] + likeness[1:]) / 2)[gain == gain.max()].median())

    def calibrate(self, items: Sequence[Item], truths: Tensor) -> None:
        """A correction that gets fewer validation rows right than the prior does is dropped."""
        if len(items) >= MIN_ROWS:
            self._narrow_gate([item.evidence for item in items if item.evidence.passages])
        learnt = {name: value.clone() for name, value in self.head.state_dict().items()}
        logits = self.logits(items)
        blind = ~logits.softmax(-1)[:, [0, 2]].any(dim=1, keepdim=True)  # rows without both images
        truths = truths | (blind & truths[:, [1, 0, 3, 2, 4]])
        self.head.forget()
        if _right(logits, truths) >= _right(self.logits(items), truths):
            self.head.load_state_dict(learnt)
        super().calibrate(items, truths)
        if not self.calibration.rows and not any(weight.any() for weight in self.head.parameters()):
            self.calibration = _UNTRAINED

    @torch.no_grad()
    def explained(self, pairs: Sequence[LoadedPair], items: Sequence[Item]) -> list[Verdict]:
        self.eval()
        verdicts = []
        for some_pairs, some_items in zip(map(list, in_batches(pairs)), map(list, in_batches(items)), strict=True):
            batch = self.collate(some_items)
            plain = self.verdicts(some_pairs, self(batch).logits.cpu())
            stances = torch.minimum(*prior(*self._read(batch), self.recipe)).cpu()  # [B, K, 2]
            cosines = _cosine(self.backbones(batch.sides)).tolist()
            evidence = [item.evidence for item in some_items]
            verdicts += list(map(self._explain, plain, some_pairs, evidence, stances, cosines))
        return verdicts

    def _explain(
        self, verdict: Verdict, pair: LoadedPair, evidence: Evidence, stances: Tensor, cosine: float
    ) -> Verdict:
        stances = stances[: len(evidence.passages)]
        reasons = reasons_for_review(pair, evidence, stances, verdict.label)
        if verdict.label is Label.REFUTE and not self.calibration.rows:
            reasons.append("Until this model is calibrated on your own data, its refutations are often wrong.")
        additions = {
            "passages": passages_used(pair, evidence, stances, verdict.label),
            "image_similarity": cosine if pair.claim.image and pair.document.image else None,
            "needs_review": verdict.needs_review or bool(reasons),
            "warnings": [*verdict.warnings, *reasons],
        }
        return verdict.model_copy(update=additions)

    def _narrow_gate(self, evidence: Sequence[Evidence]) -> None:
        """Validation rows are all matched pairs, so the epoch that is best on them may let unrelated evidence in."""
        texts = [(found.claim, found.passages[0].text) for found in evidence]
        swaps = strangers([(hash(claim), hash(passage)) for claim, passage in texts], min(2 * len(texts), _SWAPS))
        pairs = [LoadedPair("", Side(texts[own][0]), Side(texts[other][1])) for own, other in swaps]
        items, insufficient = (
            self.prepare(pairs, feature_cache()),
            truth_mask([Stance.INSUFFICIENT]).expand(len(pairs), -1),
        )
        for strictness in torch.arange(0, _MAX_STRICTNESS, 0.125):
            self.head.strictness.fill_(strictness)
            if _right(self.logits(items), insufficient) >= _SWAPS_INSUFFICIENT * len(pairs):
                return

    def _likeness(self, features: backbones.Features, batch: Batch) -> Tensor:
        return _cosine(features) + self.recipe.copy_bonus * batch.is_copy.to(features.image.device)

    def _readings(self, evidence: Sequence[Evidence]) -> Tensor | Tokens:
        """Those from `prepare`, or else what a reader that still learns must read again."""
        passages = [(passage, found.claim) for found in evidence for passage in found.passages]
        if not passages:
            return torch.zeros(0, self.reader.width)
        if self.reader.network is None:
            return torch.stack([passage.reading for passage, _ in passages])
        return self.reader.ask([(passage.text, claim) for passage, claim in passages])

    def _read(self, batch: Batch) -> tuple[Tensor, Passages]:
        """[B, K, 3 + width], zero where there is no passage, and the passages, on the model's device."""
        device = self.head.rows.device
        passages = Passages(*(tensor.to(device) for tensor in batch.passages))
        read = batch.readings.to(device) if isinstance(batch.readings, Tensor) else self.reader(batch.readings)
        padded = read.new_zeros(*passages.present.shape, read.shape[-1])
        return padded.index_put((passages.present,), read), passages

    def _narrowed(self, pair: LoadedPair, evidence: Evidence) -> LoadedPair:
        """The pair as the fusion sees it: the passages stand for the document."""
        printed = (
            pair.claim.ocr if pair.claim.text.strip() and (legible(pair.claim.ocr) or not self.recipe.ocr_gate) else ""
        )
        document = Side(" ".join(passage.text for passage in evidence.passages), pair.document.image)
        return replace(pair, claim=Side(evidence.claim, pair.claim.image, printed), document=document)


def _cosine(features: backbones.Features) -> Tensor:
    claim, document = features.image.float().unbind(dim=1)
    return F.cosine_similarity(claim, document).clamp(-1, 1)


def _right(logits: Tensor, truths: Tensor) -> int:
    return int(truths.gather(1, logits.argmax(dim=1, keepdim=True)).sum())
