"""Image files as people have them, turned into the upright RGB picture that a viewer would show."""

import io
import struct
import threading
import warnings

import filetype
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFilter, PngImagePlugin, UnidentifiedImageError

from multicheck import limits
from multicheck.errors import MultiCheckError, TooLargeError

# Pillow knows many more. Some run other programs (EPS), and the rest are code that no real input needs.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "JPEG2000", "ICO", "PPM")
DECODES_AT_ONCE = 4  # in a process, however many threads ask: one picture can fill hundreds of megabytes

pillow_heif.register_heif_opener()
PngImagePlugin.MAX_TEXT_CHUNK = 32_000_000  # Pillow's 1 MB refuses PNGs with a printer's colour profile
Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS
# Pillow warns of large images, which we refuse, and of broken metadata, which we do without.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

_DECODING = threading.BoundedSemaphore(DECODES_AT_ONCE)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, IndexError, KeyError, struct.error)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(data: bytes, least_side: int | None = None) -> Image.Image:
    """The picture in an image file, whatever its name: the first frame, upright, in RGB and without metadata.

    With `least_side`, a JPEG may come at a half, a quarter or an eighth of its size, and that much sooner.
    """
    if len(data) > limits.IMAGE_BYTES:
        raise TooLargeError(f"The image is larger than the limit of {limits.IMAGE_BYTES:,} bytes.")
    with _DECODING:
        return _decoded(data, least_side)


def check(data: bytes) -> None:
    """Raise what `decode` would."""
    decode(data, least_side=1)


def _decoded(data: bytes, least_side: int | None) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        _check_size(*image.size)
        if least_side:
            image.draft(None, (least_side, least_side))
        image.load()
        turn = _turn(image)
        picture = _in_rgb(image)
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"The image has more than the limit of {limits.IMAGE_PIXELS:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise MultiCheckError(_why_unknown(data)) from error
    except _DAMAGE as error:
        raise MultiCheckError(f"The image file is truncated or damaged ({str(error).strip()}).") from error
    picture.info = {}
    return picture if turn is None else picture.transpose(turn)


def _check_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS or max(width, height) > limits.IMAGE_SIDE:
        raise TooLargeError(
            f"The image is {width:,} by {height:,} pixels. "
            f"The limit is {limits.IMAGE_PIXELS:,} pixels, and {limits.IMAGE_SIDE:,} on a side."
        )


def _why_unknown(data: bytes) -> str:
    if not data:
        return "The image file is empty."
    start = data[:2048].lower()
    kind = filetype.guess(data)
    if kind and kind.extension in ("jpg", "png", "apng", "gif", "webp", "avif", "heic", "tif", "bmp"):
        return f"The image file is truncated or damaged (it starts as {kind.mime})."
    if kind:
        found = f"a file of type {kind.mime}"
    elif any(tag in start for tag in (b"<!doctype html", b"<html", b"<head", b"<body")):
        found = "an HTML page"
    elif b"<svg" in start:
        found = "an SVG drawing"
    else:
        found = "a file of unknown type"
    return f"This is {found}, not an image that can be read. Use JPEG, PNG, GIF, WebP, AVIF, HEIC, TIFF or BMP."


def _turn(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also writes the other tags back, and fails if any of them is broken.
    try:
        return _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DAMAGE:
        return None


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    if image.has_transparency_data:
        return _flattened(image.convert("RGBA"))
    return image.convert("RGB")


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which leaves deep grey white. Files do not say how many bits they use."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    peak = float(values.max())
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _flattened(image: Image.Image) -> Image.Image:
    canvas = Image.new("RGB", image.size, _backdrop(image))
    canvas.paste(image, mask=image)
    return canvas


def _backdrop(image: Image.Image) -> str:
    """A colour against which whatever borders on transparency stands out: light text was meant for a dark page."""
    sample = image.resize((min(image.width, 1024), min(image.height, 1024)), Image.Resampling.NEAREST)
    alpha = sample.getchannel("A")
    border = np.asarray(alpha) * (np.asarray(alpha.filter(ImageFilter.MinFilter(3))) < 128)
    light = border[np.asarray(sample.convert("L")) > 160].sum() / max(border.sum(), 1)
    return "white" if light < 0.15 else "black" if light > 0.85 else "gray"
