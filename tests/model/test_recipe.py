import pytest

from multicheck.errors import MultiCheckError
from multicheck.model.recipe import BUILT_IN, load_recipe
from multicheck.settings import parse_assignments


def write(tmp_path, text, name="mine.yaml"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.yaml")))
def test_only_the_paper_reads_images_with_easyocr(name):
    assert load_recipe(name).ocr.engine == ("easyocr" if name == "paper" else "rapidocr")


def test_a_file_changes_its_base_and_set_changes_the_file(tmp_path):
    path = write(tmp_path, "base: paper-small\nlearning_rate: 3e-4\nepochs: 2\nocr: {languages: [en, hi]}\n")
    recipe = load_recipe(path, parse_assignments(["epochs=7", "ocr.engine=EasyOCR", "freeze_encoders = yes"]))
    assert (recipe.name, recipe.learning_rate, recipe.epochs, recipe.freeze_encoders) == ("mine", 3e-4, 7, True)
    assert (recipe.ocr.engine, recipe.ocr.languages) == ("easyocr", ("en", "hi"))
    assert recipe.image_encoder == "resnet18.a1_in1k"


@pytest.mark.parametrize("languages", ["[en, hi]", "en,hi"])
def test_set_takes_a_list(languages):
    assert load_recipe("paper", parse_assignments([f"ocr.languages={languages}"])).ocr.languages == ("en", "hi")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("lerning_rate=1e-4", "no setting 'lerning_rate'. Did you mean 'learning_rate'"),
        ("ocr.engin=easyocr", "no setting 'ocr.engin'. Did you mean 'engine'"),
        ("epochs=many", "'epochs' cannot be 'many'"),
        ("temperature=0", "'temperature' cannot be '0'"),
        ("learning_rate=nan", "'learning_rate' cannot be 'nan'"),
        ("architecture=papr", "Did you mean 'paper'"),
        ("epochs", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(MultiCheckError, match=message):
        load_recipe("paper", parse_assignments([assignment]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: paper\nepochs: 1\nepochs: 2\n", "'epochs' is set twice"),
        ("base: paper-smal\n", "Did you mean 'paper-small'"),
        ("base: mine.yaml\n", "its own base"),
        ("epochs: 2\n", "base: paper"),
        ("base: paper\nepochs: yes\n", "'epochs' cannot be"),
        ("base: paper\n\tepochs: 2\n", "not valid YAML"),
        ("", "key: value"),
    ],
)
def test_a_wrong_file_is_explained(text, message, tmp_path):
    with pytest.raises(MultiCheckError, match=message):
        load_recipe(write(tmp_path, text))
