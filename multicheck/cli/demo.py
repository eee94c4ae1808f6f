"""`multicheck demo`: the main job from end to end, on the generated sample."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from multicheck.cli.datasets import choose_splits
from multicheck.cli.options import Verbose
from multicheck.cli.sweep import show_sweep
from multicheck.cli.verify import describe
from multicheck.cli.waiting import wait_for_stop
from multicheck.console import say
from multicheck.errors import MultiCheckError
from multicheck.schema import Verdict

TRIALS = 3


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="Stop after the verdict.")] = False,
    verbose: Verbose = False,
) -> None:
    """Sweep on a generated sample, serve the winner, and ask it for a verdict."""
    from multicheck.cluster import ray_cluster
    from multicheck.serving import service
    from multicheck.training.space import load_space
    from multicheck.training.sweep import sweep
    from multicheck.training.ui import mlflow_ui

    say("1. A short sweep. The first run downloads the encoders.")
    splits = choose_splits(None, None, None, None)
    # The same backbones in every trial, so that there is one set to download and run.
    space = load_space("cpu", TRIALS)
    space = space.model_copy(update={"search": {k: v for k, v in space.search.items() if not k.endswith("_encoder")}})
    with ray_cluster(verbose=verbose), ExitStack() as servers:
        swept = sweep(space, splits)
        show_sweep(swept, space.search)

        say("\n2. Serving the winner.")
        model = f"models:/multicheck/{swept.version}"
        url = servers.enter_context(service.running(model, port=_preferring(8000), verbose=verbose))
        say("\n3. A request whose evidence is printed in an image.")
        print(describe(_ask(url)))

        runs = servers.enter_context(mlflow_ui(_preferring(5001)))
        addresses = f"\nThe service and its page: {url}\nThe MLflow UI:            {runs}"
        if exit_when_done:
            print(addresses)
        else:
            wait_for_stop(f"{addresses}\nCtrl-C stops both.")


def _ask(url: str) -> Verdict:
    import httpx

    from multicheck.data.sample import captioned_pair

    with tempfile.TemporaryDirectory() as folder:
        pair = captioned_pair(Path(folder))
        images = {name: Path(getattr(pair, name)).read_bytes() for name in ("claim_image", "document_image")}
    print(f"claim: {pair.claim}\ndocument: {pair.document}\n")
    key = os.environ.get("MULTICHECK_API_KEY")
    response = httpx.post(
        f"{url}/v1/verify",
        data={"claim": pair.claim, "document": pair.document},
        files=images,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=120,
        trust_env=False,
    )
    if not response.is_success:
        raise MultiCheckError(f"The service answered {response.status_code}: {response.text}")
    return Verdict.model_validate_json(response.content)


def _preferring(port: int) -> int:
    from multicheck.processes import free_port

    try:
        return free_port("127.0.0.1", port)
    except MultiCheckError:
        return 0
