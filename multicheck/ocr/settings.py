"""Which engine reads images, and in which languages. Recipes import this, so it imports no engine."""

import os
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from multicheck.errors import MultiCheckError
from multicheck.settings import AnyCase


class OcrSettings(BaseModel):
    """`languages` are EasyOCR's codes (`en`, `hi`, `ch_sim`), whichever engine reads."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    engine: Annotated[Literal["rapidocr", "easyocr"], AnyCase] = "rapidocr"
    languages: tuple[Annotated[str, AnyCase], ...] = Field(default=("en",), min_length=1)

    def overridden(self) -> Self:
        """These settings, after `MULTICHECK_OCR_ENGINE` and the comma-separated `MULTICHECK_OCR_LANGUAGES`."""
        engine = os.environ.get("MULTICHECK_OCR_ENGINE", "").strip()
        languages = os.environ.get("MULTICHECK_OCR_LANGUAGES", "").replace(",", " ").split()
        try:
            return self.model_validate({"engine": engine or self.engine, "languages": languages or self.languages})
        except ValidationError as error:
            raise MultiCheckError(f"MULTICHECK_OCR_ENGINE is {engine!r}. Choose rapidocr or easyocr.") from error
