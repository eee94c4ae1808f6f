import csv

import pytest
import yaml


@pytest.fixture(scope="session")
def newsroom(sample, tmp_path_factory):
    """A data folder that stands for a user's own: the sample's rows, without the mark of the generated sample."""
    folder = tmp_path_factory.mktemp("newsroom")
    (folder / "images").symlink_to(sample / "images")
    for name, count in {"train": 160, "val": 40, "test": 20}.items():
        with (
            (sample / f"{name}.csv").open(newline="") as source,
            (folder / f"{name}.csv").open("w", newline="") as copy,
        ):
            csv.writer(copy).writerows(list(csv.reader(source, delimiter="\t"))[: count + 1])
    return folder


@pytest.fixture(scope="session")
def recipe_file(tiny_recipe, tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "tiny.yaml"
    path.write_text(yaml.safe_dump(tiny_recipe.model_dump(mode="json")))
    return path
