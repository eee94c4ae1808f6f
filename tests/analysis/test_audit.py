import random

import pytest
from PIL import Image

from multicheck.analysis.audit import SAMPLE_ROWS, audit
from multicheck.data.fetch import Fetcher
from multicheck.data.tables import Row
from multicheck.schema import Label, Pair
from tests.web_server import running_site


def rows(count=300, change=lambda truth: {}):
    """Rows whose labels have nothing to do with their random words, but for what `change` puts in."""
    chance = random.Random(count)
    for number in range(count):
        truth = chance.choice(list(Label))
        texts = {side: " ".join(f"w{chance.randrange(10**6):06}" for _ in range(6)) for side in ("claim", "document")}
        for name, value in change(truth).items():
            texts[name] = texts.get(name, "") + value
        yield Row(number, Pair(**texts), truth)


def shortcuts(table):
    return {probe.clue: probe.gives_away for probe in audit({"train": table}).probes if probe.shortcut}


def test_labels_that_no_clue_predicts_raise_no_alarm():
    found = audit({"train": rows()})
    assert [probe.shortcut for probe in found.probes] == [False] * 4
    assert found.chance == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("refuted", "others", "clue"),
    [
        ({"claim": " viral"}, {"claim": " today"}, "the claim alone"),
        ({"document": " false"}, {"document": " today"}, "the document alone"),
        ({"document": " " * 99}, {}, "lengths"),
        ({"claim_image": "/nowhere/gone.jpg"}, {"claim_image": __file__}, "missing images"),
        ({"claim_image": "https://a.invalid/1"}, {"claim_image": "https://b.invalid/1"}, "image links' hosts"),
    ],
)
def test_a_planted_shortcut_is_found_in_its_own_clue(refuted, others, clue):
    assert shortcuts(rows(change=lambda truth: refuted if truth == Label.REFUTE else others)) == {clue: ["Refute"]}


def test_dead_links_are_a_clue_once_the_live_ones_are_saved(tmp_path, empty_home, monkeypatch):
    monkeypatch.setenv("MULTICHECK_ALLOW_PRIVATE_URLS", "1")
    Image.new("RGB", (8, 8)).save(tmp_path / "live.jpg")
    with running_site() as site:
        live, dead = site.serve("/live.jpg", (tmp_path / "live.jpg").read_bytes()), f"{site.url}/dead.jpg"
        table = list(rows(change=lambda truth: {"claim_image": dead if truth == Label.REFUTE else live}))
        assert shortcuts(table) == {}
        assert site.asked == []
        Fetcher().image(live, save=True)
    assert shortcuts(table) == {"missing images": ["Refute"]}


@pytest.mark.parametrize("side", ["claim", "document"])
def test_repeated_texts_do_not_leak_between_folds(side):
    other = "document" if side == "claim" else "claim"
    repeated = [
        Row(row.number, row.pair.model_copy(update={other: f"copy{copy}of{row.number:03}"}), row.truth)
        for row in rows(200)
        for copy in range(3)
    ]
    assert shortcuts(repeated) == {}


def test_a_long_sorted_table_is_sampled_throughout():
    table = sorted(rows(2 * SAMPLE_ROWS), key=lambda row: row.truth)
    found = audit({"train": iter(table)})
    assert found.sampled == SAMPLE_ROWS
    assert list(found.probes[0].per_class) == list(Label)
    assert found.chance == pytest.approx(0.2, abs=0.01)


def test_repeats_across_splits_are_counted_and_blanks_are_not():
    def split(*pairs):
        return [Row(0, pair, None) for pair in pairs]

    train = split(Pair(claim="A cat", document="one", claim_image="/a.jpg"), Pair(claim="dog"))
    test = split(
        Pair(claim=" a CAT", document="one"),
        Pair(claim="dog", document="two"),
        Pair(claim="bird", document_image="/a.jpg"),
    )
    found = audit({"train": train, "test": test})
    assert found.lines()[-1] == "Of 3 rows of test, 1 repeat a pair of train, 2 a claim, 1 a document and 1 an image."


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([], "has 0 labelled rows"),
        (list(rows(10)), "has 10 labelled rows"),
        ([Row(0, row.pair, Label.REFUTE) for row in rows(60)], "only one label"),
        ([Row(0, Pair(claim=row.pair.claim, document="same"), row.truth) for row in rows(60)], "all share"),
    ],
)
def test_what_cannot_be_measured_is_said(table, reason):
    found = audit({"train": table})
    assert found.probes == []
    assert reason in found.lines()[0]


@pytest.mark.filterwarnings("error")
def test_blank_texts_and_a_class_of_one_row_are_no_trouble():
    table = [Row(number, Pair(), Label.SUPPORT_TEXT if number else Label.REFUTE) for number in range(60)]
    assert [probe.shortcut for probe in audit({"train": table}).probes] == [False] * 4
