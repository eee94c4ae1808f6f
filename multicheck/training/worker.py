"""What a Ray Train worker does: run the loop, checkpoint each epoch, and turn the best epoch into a bundle."""

import tempfile
import time
from itertools import chain
from pathlib import Path

import ray
import ray.train
import torch
from pydantic import TypeAdapter

from multicheck.errors import MultiCheckError
from multicheck.model.bundle import build, save_bundle
from multicheck.model.frozen import feature_cache
from multicheck.model.hardware import best_device
from multicheck.schema import Verdict
from multicheck.training.assignment import BUNDLE, OUTCOME, RANK, Assignment, Outcome
from multicheck.training.examples import PartName, pair_key, part_file, read_examples, read_pairs
from multicheck.training.history import Epoch, best_epoch
from multicheck.training.loop import Loop, calibrate, load_weights


def work(assignment: Assignment) -> MultiCheckError | None:
    """An error that the user must fix is returned, because Ray would retry one that is raised."""
    torch.set_num_threads(assignment.compute.threads)
    try:
        with assignment.data.local() as data:
            _train(assignment, data)
    except MultiCheckError as error:
        if ray.train.get_context().get_world_rank() > 0:
            raise  # or the first worker, whose answer is the only one heard, might wait for this one for ever
        return error
    return None


def _train(assignment: Assignment, data: Path) -> None:
    train, val = read_examples(part_file(data, "train")), read_examples(part_file(data, "val"))
    device = best_device()  # Ray has made this worker's GPU the current one
    loop = Loop(build(assignment.recipe, assignment.revisions), train, val, device)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            loop.restore(Path(folder))
    resumed_after = loop.history[-1].number if loop.history else None
    stopped = _run_epochs(loop, assignment)
    kept = ray.train.get_all_reported_checkpoints()
    if loop.place.rank > 0:
        return

    model, cache = loop.model, feature_cache()
    with max(kept, key=lambda reported: reported.metrics[RANK]).checkpoint.as_directory() as folder:
        load_weights(model, Path(folder))
    verdicts: dict[PartName, list[Verdict]] = {"val": calibrate(model, val)}
    verdicts |= {name: model.judge(read_pairs(part_file(data, name)), cache) for name in assignment.to_judge}
    untrained = {}
    if assignment.score_untrained:
        before = build(assignment.recipe.changed({"freeze_encoders": True}), assignment.revisions).to(device)
        untrained = {
            name: before.judge(read_pairs(part_file(data, name)), cache) for name in verdicts.keys() - {"unlabelled"}
        }
    with assignment.results.to_fill() as results:
        save_bundle(model, results / BUNDLE, (pair_key(example.pair) for example in train))
        outcome = Outcome(loop.history, stopped, resumed_after, verdicts, untrained)
        (results / OUTCOME).write_bytes(TypeAdapter(Outcome).dump_json(outcome))


def _run_epochs(loop: Loop, assignment: Assignment) -> bool:
    """Returns whether ASHA ended the run. Restored epochs are reported again, since the driver may be a new one."""
    restored, noted = list(loop.history), 0.0

    def on_step(epoch: int, step: int, steps: int) -> None:
        nonlocal noted
        if loop.place.rank == 0 and (step == steps or time.monotonic() > noted + 0.25):
            assignment.mailbox.note.remote(assignment.key, epoch, step, steps)
            noted = time.monotonic()

    for epoch in chain(restored, loop.epochs(on_step)):
        _report(loop, epoch, checkpoint=epoch not in restored and loop.place.rank == 0)
        at_rung = epoch.number in assignment.rungs and epoch is loop.history[-1]
        if at_rung and ray.get(assignment.mailbox.must_stop.remote(assignment.key, epoch.number)):
            return True
    return False


def _report(loop: Loop, epoch: Epoch, *, checkpoint: bool) -> None:
    metrics = {
        **epoch.metrics,
        "epoch": epoch.number,
        RANK: epoch.number if epoch is best_epoch(loop.history, loop.recipe) else -1,
    }
    with tempfile.TemporaryDirectory() as folder:
        if checkpoint:
            loop.save(Path(folder))
        saved = ray.train.Checkpoint.from_directory(folder) if checkpoint else None
        ray.train.report(metrics, saved, checkpoint_dir_name=f"epoch-{epoch.number}")
