"""A small generated data set in Factify 2's format, for the demo, the tests and a first sweep.

The towns and their news are made up. The photos are those that scikit-image and scikit-learn ship.
"""

import csv
import random
import textwrap
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from multicheck.files import staged
from multicheck.home import home
from multicheck.schema import Label, Pair, Stance, stance_of

MARKER = "GENERATED"  # a file that marks the folder, even once it is copied: models trained on it never promote


class Story(NamedTuple):
    claim: str
    support: str
    insufficient: str
    refute: str


STORIES = [
    Story(
        "The bridge in {town} has reopened.",
        "After a month of repairs, the bridge in {town} is open to traffic again.",
        "The bridge in {town} was built of local stone in the last century.",
        "The bridge in {town} has not reopened and will stay closed all year.",
    ),
    Story(
        "A rocket was launched near {town}.",
        "Crowds watched a rocket lift off from the pad near {town} this morning.",
        "A museum in {town} shows models of old rockets and satellites.",
        "No rocket was launched near {town}, because the flight was cancelled.",
    ),
    Story(
        "Coffee has become more expensive in {town}.",
        "Cafes in {town} have raised the price of coffee by a fifth.",
        "Most cafes in {town} serve their coffee with a glass of water.",
        "The price of coffee in {town} has not risen; it has fallen.",
    ),
    Story(
        "A missing cat was found in {town}.",
        "A cat that had been missing for a week was found safe in a shed in {town}.",
        "The animal shelter in {town} looks after about forty cats.",
        "The missing cat has not been found, and the search in {town} goes on.",
    ),
    Story(
        "The school in {town} was flooded.",
        "Flood water filled the classrooms of the school in {town} overnight.",
        "The school in {town} has two hundred pupils and a new library.",
        "The school in {town} was not flooded, and its classrooms stayed dry.",
    ),
    Story(
        "The {town} team won the cup final.",
        "The team from {town} lifted the cup after winning the final by two goals.",
        "The {town} team trains on Tuesdays and plays in green shirts.",
        "The {town} team did not win the cup final; it lost by two goals.",
    ),
    Story(
        "A fire destroyed the market in {town}.",
        "The market in {town} burned to the ground in a fire on Sunday night.",
        "The market in {town} is known for its cheese and cut flowers.",
        "There was no fire at the market in {town}, which is trading as usual.",
    ),
    Story(
        "The hospital in {town} is hiring nurses.",
        "The hospital in {town} is recruiting thirty new nurses this spring.",
        "The hospital in {town} stands on a hill beside the railway.",
        "The hospital in {town} is not hiring any nurses this year.",
    ),
]
TOWNS = {
    "train": ["Alderby", "Brackwater", "Corrowick", "Dunmere", "Elmstow", "Fernhallow"],
    "val": ["Gullhaven", "Harrowmoor", "Ivelton"],
    "test": ["Juniper Cross", "Kestrel Bay"],
}
PHOTOS = [
    *(("skimage", f"data/{name}") for name in ("chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png")),
    *(("skimage", f"data/{name}") for name in ("hubble_deep_field.jpg", "coins.png")),
    *(("sklearn", f"datasets/images/{name}") for name in ("china.jpg", "flower.jpg")),
]
CREDITS = ["", "", "", "File photo", "Agency photo"]


def sample_folder() -> Path:
    """The sample under `MULTICHECK_HOME`, generated on first use."""
    folder = home() / "sample"
    with FileLock(home() / "sample.lock"):
        if not (folder / MARKER).exists():
            write_sample(folder)
    return folder


def write_sample(folder: Path) -> None:
    """train.csv, val.csv and test.csv: every story with every label, in towns that no two files share."""
    chance = random.Random(0)
    photos = [_photo(index) for index in range(len(PHOTOS))]
    with staged(folder) as draft:
        (draft / "images").mkdir(parents=True)
        (draft / MARKER).write_text("MultiCheck generated this sample. Its stories are made up.\n")
        for split, towns in TOWNS.items():
            rows = [["", "claim", "claim_image", "document", "document_image", "Category", "Claim OCR", "Document OCR"]]
            cases = [(town, story, label) for town in towns for story in STORIES for label in Label]
            for number, ((town, story, label), refuted_alike) in enumerate(zip(cases, cycle([True, False]))):
                alike = refuted_alike if label is Label.REFUTE else label.endswith("Multimodal")
                original, other = chance.sample(photos, 2)
                images = [f"images/{split}-{number}-{side}.jpg" for side in ("claim", "document")]
                for name, photo in zip(images, (original if alike else other, original), strict=True):
                    _repost(photo, chance).save(draft / name, quality=80)
                evidence = {Stance.SUPPORT: story.support, Stance.INSUFFICIENT: story.insufficient}
                document = evidence.get(stance_of(label), story.refute).format(town=town)
                claim, credits = story.claim.format(town=town), chance.choices(CREDITS, k=2)
                rows.append([str(number), claim, images[0], document, images[1], label, *credits])
            with (draft / f"{split}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter="\t").writerows(rows)


def captioned_pair(folder: Path) -> Pair:
    """A pair whose deciding sentence is printed in the document's image, so that only OCR can find it."""
    story, photo, town = STORIES[1], _photo(2), "Larkfield"
    captioned = Image.new("RGB", (photo.width, photo.height + 80), "white")
    captioned.paste(photo)
    caption = textwrap.fill(story.support.format(town=town), 38)
    ImageDraw.Draw(captioned).text((12, photo.height + 10), caption, "black", ImageFont.load_default(22))
    captioned.save(folder / "document.png")
    _repost(photo, random.Random(0)).save(folder / "claim.jpg")
    return Pair(
        claim=story.claim.format(town=town),
        claim_image=str(folder / "claim.jpg"),
        document="Our picture of the day.",
        document_image=str(folder / "document.png"),
    )


def _photo(index: int) -> Image.Image:
    package, name = PHOTOS[index]
    with files(package).joinpath(name).open("rb") as file:
        photo = Image.open(file).convert("RGB")
    photo.thumbnail((448, 448))
    return photo


def _repost(photo: Image.Image, chance: random.Random) -> Image.Image:
    """The photo as somebody might post it again: cropped a little, smaller, lighter or darker."""
    left, top, right, bottom = (chance.uniform(0, 0.08) for _ in range(4))
    box = (left * photo.width, top * photo.height, (1 - right) * photo.width, (1 - bottom) * photo.height)
    smaller = photo.resize((320, 320 * photo.height // photo.width), box=box)
    return ImageEnhance.Brightness(smaller).enhance(chance.uniform(0.85, 1.15))
