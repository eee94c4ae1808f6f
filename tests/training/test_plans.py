"""Search spaces, study designs and the cluster file: what is decided before anything trains."""

from collections import Counter
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from multicheck.errors import MultiCheckError
from multicheck.training.design import Arm, load_design
from multicheck.training.halving import HalvingSettings
from multicheck.training.keys import pin
from multicheck.training.space import load_space
from tests import backbones

SEARCHED = {"contrastive_weight", "temperature", "learning_rate", "text_encoder", "image_encoder"}


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_the_built_in_spaces_vary_lambda_tau_learning_rate_and_both_backbones(name):
    space = load_space(name)
    recipes = space.recipes()
    assert len(set(recipes)) == space.trials
    assert {key for key, value in recipes[0] if any(getattr(other, key) != value for other in recipes)} == SEARCHED
    assert recipes == load_space(name).recipes()  # or a sweep could not be resumed


def test_a_setting_that_is_set_is_no_longer_searched():
    recipes = load_space("gpu", 5, {"learning_rate": "2e-5"}).recipes()
    assert [recipe.learning_rate for recipe in recipes] == [2e-5] * 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search: {temprature: [0.1]}", "Did you mean 'temperature'"),
        ("search: {temperature: {loguniform: [0.1, 1]}}", "Did you mean 'log_uniform'"),
        ("search: {temperature: [-1]}", "'temperature' cannot be '-1'"),
        ("search: {}\ntrails: 3", "Did you mean 'trials'"),
        ("search: {epochs: [1]}\nset: {epochs: 2}", "both set and searched"),
    ],
)
def test_a_wrong_space_is_explained(text, message, tmp_path):
    (tmp_path / "space.yaml").write_text(f"recipe: paper\n{text}")
    with pytest.raises(MultiCheckError, match=message):
        load_space(str(tmp_path / "space.yaml")).recipes()


def test_asha_rules_before_the_last_epoch_only():
    assert HalvingSettings(grace_epochs=2, reduction=3).rungs(20) == {2, 6, 18}
    assert HalvingSettings(grace_epochs=1, reduction=2).rungs(4) == {1, 2}


def test_the_paper_study_has_every_system_on_four_seeds():
    design = load_design("paper")
    assert Counter(cell.recipe.seed for cell in design.cells) == dict.fromkeys([42, 57, 196, 906], 5 * 3 + 2)
    ours = Arm("DeBERTa + ViT", "with contrastive head")
    assert (Arm("baseline"), ours) in design.comparisons
    assert (Arm("DeBERTa + ViT", "concatenation"), ours) in design.comparisons
    assert len(design.comparisons) == 16 + 10 + 1


def test_only_picks_cells_by_whole_parts_of_their_names():
    design = load_design("paper", ["baseline/42", "deberta-*/with-contrastive-head/57"])
    assert [cell.name for cell in design.cells] == [
        "baseline/42",
        "deberta-vit/with-contrastive-head/57",
        "deberta-resnet50/with-contrastive-head/57",
    ]
    assert len(design.comparisons) == 2
    with pytest.raises(MultiCheckError, match="Did you mean 'baseline'"):
        load_design("paper", ["baselin"])


def test_new_weights_under_an_old_name_make_a_new_key(tiny_recipe, tmp_path):
    recipe = tiny_recipe.changed({"image_encoder": backbones.resnet(tmp_path)})
    before = pin(recipe).key
    assert pin(recipe).key == before
    backbones.vit(tmp_path)
    assert pin(recipe).key != before


def test_a_misspelt_image_encoder_is_refused_before_any_work(tiny_recipe):
    with pytest.raises(MultiCheckError, match=r"Did you mean 'resnet18\.a1_in1k'"):
        pin(tiny_recipe.changed({"image_encoder": "resnet18.a1_in1"}))


def test_the_cluster_file_is_valid_pinned_and_private():
    config = prepare_config(yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text()))
    validate_config(config)
    commands = " ".join(command for key, value in config.items() if key.endswith("_commands") for command in value)
    assert "-c ~/multicheck/constraints.txt" in commands
    assert "0.0.0.0" not in commands
    assert "ray-wheels" not in commands  # Ray's default installs a nightly build
    for node in config["available_node_types"].values():
        assert [interface["AssociatePublicIpAddress"] for interface in node["node_config"]["NetworkInterfaces"]] == [
            False
        ]
    assert config["available_node_types"]["a100"]["min_workers"] == 0
