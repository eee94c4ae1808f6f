import json
import shutil

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow.models import Model

from multicheck import Pair, Verifier
from multicheck.data.sample import captioned_pair
from multicheck.training.recording import make_pyfunc
from tests.serving.services import multicheck


def test_python_the_cli_pyfunc_and_http_give_the_same_verdict(tiny_bundle, client, tmp_path):
    pair = captioned_pair(tmp_path)
    fields = pair.model_dump(exclude_none=True)
    # Among other rows, which change the padding.
    python = Verifier.load(tiny_bundle).verify([Pair(claim="Another claim. " * 30), pair])[1].model_dump(mode="json")
    assert "rocket lift off" in python["document_ocr"]

    options = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
    cli = json.loads(multicheck("verify", *options, "--model", tiny_bundle, "--json").stdout)

    make_pyfunc(shutil.copytree(tiny_bundle, tmp_path / "logged"), "0" * 32)
    assert "pickle" not in Model.load(tmp_path / "logged").to_yaml()
    [pyfunc] = mlflow.pyfunc.load_model(str(tmp_path / "logged")).predict(pd.DataFrame([fields])).to_dict("records")

    images = {name: (tmp_path / fields.pop(name)).read_bytes() for name in ("claim_image", "document_image")}
    http = client.post("/v1/verify", data=fields, files=images).json()

    for other in (cli, pyfunc, http):
        assert other.keys() == python.keys()
        assert other["probabilities"] == pytest.approx(python["probabilities"], abs=1e-4)
        for name in ("label", "needs_review", "claim_ocr", "document_ocr", "warnings"):
            assert other[name] == python[name]
