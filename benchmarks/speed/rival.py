"""AutoGluon MultiModal on the same tables. It runs in an environment of its own, and imports nothing of ours.

python rival.py fit FOLDER TRAIN VAL TEXT_MODEL IMAGE_MODEL
python rival.py predict FOLDER TABLE OUT
"""

import sys
from pathlib import Path

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

FIT_SECONDS = 150
OFFLINE = {"model.hf_text.text_trivial_aug_maxscale": 0}  # this augmentation downloads word lists
IMAGES = ["claim_image", "document_image"]
TEXTS = ["claim", "document", "Claim OCR", "Document OCR"]


def read(table: str) -> pd.DataFrame:
    rows = pd.read_csv(table, sep="\t", index_col=0).fillna("")
    return rows.assign(**{column: [str(Path(table).parent / name) for name in rows[column]] for column in IMAGES})


def fit(folder: str, train: str, val: str, text_model: str, image_model: str) -> None:
    backbones = {"model.hf_text.checkpoint_name": text_model, "model.timm_image.checkpoint_name": image_model}
    MultiModalPredictor(label="Category", path=folder).fit(
        read(train),
        tuning_data=read(val),
        column_types=dict.fromkeys(IMAGES, "image_path") | dict.fromkeys(TEXTS, "text"),
        hyperparameters={"model.names": ["hf_text", "timm_image", "fusion_mlp"], **backbones, **OFFLINE},
        time_limit=FIT_SECONDS,
    )


def predict(folder: str, table: str, out: str) -> None:
    MultiModalPredictor.load(folder).predict(read(table).drop(columns="Category")).to_json(out, orient="values")


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
