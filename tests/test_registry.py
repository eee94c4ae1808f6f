import subprocess
import sys

from multicheck import registry

ASK = "import sys; from multicheck import registry; print(registry.champion().name, 'mlflow' in sys.modules)"


def test_the_champion_is_remembered_without_mlflow_until_the_store_changes(tiny_bundle, empty_home):
    with registry.mlflow_client() as client:
        client.create_registered_model(registry.MODEL_NAME)
        for _ in range(2):
            client.create_model_version(registry.MODEL_NAME, tiny_bundle.as_uri())
    assert registry.champion() is None
    for version in "121":
        registry.promote(version)
        assert registry.champion() == registry.Resolved(tiny_bundle, f"multicheck/{version}")
    assert subprocess.check_output([sys.executable, "-c", ASK], text=True) == "multicheck/1 False\n"
