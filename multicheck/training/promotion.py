"""The champion's rule: a winner takes the title only by beating the incumbent on rows that neither has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ray
from filelock import FileLock

from multicheck import registry
from multicheck.analysis.metrics import score
from multicheck.home import home
from multicheck.lazy import Lazy
from multicheck.model.manifest import read_trained_on
from multicheck.schema import Verdict
from multicheck.training.examples import pair_key, part_file, read_examples, read_pairs
from multicheck.training.job import Job, Trial
from multicheck.training.storage import Stored
from multicheck.training.tracking import Run


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str


def challenge(job: Job, trial: Trial, run: Run, version: str) -> Decision:
    """Score the incumbent afresh on the winner's validation rows, and crown `version` if it is better."""
    with job.data(trial).local() as folder:
        val = [(pair_key(example.pair), example.truth) for example in read_examples(part_file(folder, "val"))]
    with FileLock(home("locks") / "champion"):  # or two sweeps could both beat the same incumbent
        incumbent = registry.resolve(None)
        learnt = read_trained_on(incumbent.folder)
        fair = [position for position, (key, _) in enumerate(val) if key not in learnt]
        if not fair:
            return Decision(
                False, f"{incumbent.name} trained on all {len(val):,} validation rows, so none can judge it"
            )

        truths, challenger = [val[position][1] for position in fair], _own_verdicts(run)
        ours = score(truths, [challenger[position] for position in fair]).weighted_f1
        theirs = score(truths, _judge_on_a_worker(job, trial, incumbent.folder, fair)).weighted_f1
        if ours > theirs:
            registry.promote(version)

    left_out = f" ({len(val) - len(fair):,} more that it trained on are left out)" if len(fair) < len(val) else ""
    contest = f"its weighted F1 is {ours:.3f} against {theirs:.3f} for {incumbent.name}"
    return Decision(ours > theirs, f"{contest}, on {len(fair):,} validation rows{left_out}")


def _own_verdicts(run: Run) -> list[Verdict]:
    """Of the rows that could be loaded, like the validation file."""
    lines = registry.run_artifact(run.id, "predictions/val.jsonl").read_bytes().splitlines()
    return [verdict for verdict in map(Verdict.model_validate_json, lines) if verdict.error is None]


def _judge_on_a_worker(job: Job, trial: Trial, bundle: Path, positions: Sequence[int]) -> list[Verdict]:
    """The incumbent may be as large as the winner, and the driver's node has no GPU."""
    shared = job.folder / "data" / "incumbent"
    shared.upload(bundle)
    task = ray.remote(_judge).options(
        num_cpus=job.compute.cpus, num_gpus=int(job.compute.gpu), runtime_env={"env_vars": job.variables}
    )
    verdicts: list[Verdict] = ray.get(task.remote(shared, job.data(trial), positions))
    return verdicts


def _judge(bundle: Stored, data: Stored, positions: Sequence[int]) -> list[Verdict]:
    from multicheck.model.bundle import load_bundle
    from multicheck.model.frozen import feature_cache
    from multicheck.model.hardware import best_device

    with bundle.local() as model, data.local() as folder:
        pairs = read_pairs(part_file(folder, "val"))
        chosen = Lazy(lambda i: pairs[positions[i]], range(len(positions)))
        return load_bundle(model).to(best_device()).judge(chosen, feature_cache())
