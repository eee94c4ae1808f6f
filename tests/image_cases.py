"""Images as people really have them, each beside a plain twin that shows the same thing."""

import io
import struct
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageFont, ImageOps

pillow_heif.register_heif_opener()

TEXT = "Bridge closed after flood"


@dataclass(frozen=True)
class Case:
    """`twin` is an RGB PNG. Both it and `variant` read as `text`."""

    twin: bytes
    variant: bytes
    file_name: str
    text: str = TEXT


def card(text=TEXT, *, size=(480, 160), ink="black", paper="white", mode="RGB", at=(24, 40), font_size=32):
    image = Image.new(mode, size, paper)
    ImageDraw.Draw(image).text(at, text, fill=ink, font=ImageFont.load_default(font_size))
    return image


def encoded(image, format="PNG", **options) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def _exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def _transparent(ink):
    """Hidden pixels have the colour of the ink, so dropping the alpha leaves a blank."""
    image = Image.new("RGBA", card().size, ink)
    image.putalpha(ImageOps.invert(card().convert("L")))
    return image


def _transparent_gif(level):
    image = Image.fromarray((np.asarray(card().convert("L")) < 128).astype(np.uint8))
    image.putpalette([level] * 6)
    return encoded(image, "GIF", transparency=0, optimize=False)


@cache
def cases() -> dict[str, Case]:
    plain, other = card(), card("Another frame")
    light, dark = encoded(plain), encoded(card(ink="white", paper="black"))
    sideways = plain.transpose(Image.Transpose.ROTATE_90)
    faint = card(ink=(40, 40, 40), paper=(220, 220, 220))  # all white, if 16 bits are clipped to 8
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(3_000_000)
    frames = {"save_all": True, "append_images": [other]}
    variants = {
        "exif-turned.jpg": encoded(sideways, "JPEG", quality=95, exif=_exif(6)),
        "exif-upside-down.jpg": encoded(plain.rotate(180), "JPEG", quality=95, exif=_exif(3)),
        "exif-mirrored.png": encoded(ImageOps.mirror(plain), exif=_exif(2)),
        "exif-turned-webp.webp": encoded(sideways, "WEBP", lossless=True, exif=_exif(6)),
        "exif-turned-avif.avif": encoded(sideways, "AVIF", quality=90, exif=_exif(6)),
        "exif-turned-heic.heic": encoded(sideways, "HEIF", quality=90, exif=_exif(6)),
        "exif-turned-tiff.tif": encoded(sideways, "TIFF", exif=_exif(6)),
        "exif-broken.jpg": encoded(plain, "JPEG", quality=95, exif=b"Exif\0\0MM\0*\0\0\0\x08\xff\xffbroken"),
        "exif-junk.png": encoded(plain, exif=b"Exif\0\0no TIFF header"),
        "transparent-dark-text.png": encoded(_transparent("black")),
        "transparent-dark-gif.gif": _transparent_gif(0),
        "grey-with-alpha.png": encoded(_transparent("black").convert("LA")),
        "cmyk.jpg": encoded(plain.convert("CMYK"), "JPEG", quality=95),
        "palette.png": encoded(plain.quantize(64)),
        "animated-gif.gif": encoded(plain, "GIF", **frames),
        "animated-webp.webp": encoded(plain, "WEBP", lossless=True, **frames),
        "mpo.jpg": encoded(plain, "MPO", quality=95, **frames),
        "webp.webp": encoded(plain, "WEBP", quality=90),
        "webp-named-jpg.jpg": encoded(plain, "WEBP", quality=90),
        "avif-named-jpg.jpg": encoded(plain, "AVIF", quality=90),
        "heic-named-jpg.jpg": encoded(plain, "HEIF", quality=90),
        "large-profile-png.png": encoded(plain, icc_profile=profile),
        "large-profile-jpeg.jpg": encoded(plain, "JPEG", quality=95, icc_profile=profile),
    }
    deep = Image.fromarray(np.asarray(faint.convert("L"), np.uint16) * 257)
    return {name.partition(".")[0]: Case(light, data, name) for name, data in variants.items()} | {
        "transparent-light-text": Case(dark, encoded(_transparent("white")), "transparent-light-text.png"),
        "transparent-light-gif": Case(dark, _transparent_gif(255), "transparent-light-gif.gif"),
        "grey-16-bit": Case(encoded(faint), encoded(deep), "grey-16-bit.png"),
        "non-ascii-name": Case(light, light, "पुल – 洪水 é [1].png"),
    }


@cache
def shapes() -> dict[str, Case]:
    """Unusual sizes. Each is its own twin: what counts is that it is judged, and read as `text`."""
    tall = card("First line", size=(640, 7000))
    tall.paste(card("Last line"), (0, 6840))
    huge = card(size=(8660, 5774), at=(500, 2000), font_size=600, mode="L")
    files = {
        "tall-screenshot.png": (encoded(tall), "First line\nLast line"),
        "50-megapixels.jpg": (encoded(huge, "JPEG"), TEXT),
        "1-by-1.png": (encoded(Image.new("RGB", (1, 1), "red")), ""),
        "2-by-6000.png": (encoded(Image.new("RGB", (2, 6000), "red")), ""),
        "6000-by-2.png": (encoded(Image.new("RGB", (6000, 2), "red")), ""),
    }
    return {name.partition(".")[0]: Case(data, data, name, text) for name, (data, text) in files.items()}


def bomb(width=30_000, height=30_000) -> bytes:
    """A small PNG whose header declares this size."""
    png = encoded(Image.new("RGB", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def refused() -> dict[str, tuple[bytes, str]]:
    """Files that are no image, and words that the error about each must hold."""
    jpeg, png = encoded(card(), "JPEG"), encoded(card())
    return {
        "truncated-jpeg": (jpeg[: len(jpeg) // 2], "truncated"),
        "truncated-png": (png[: len(png) // 2], "truncated"),
        "truncated-header": (jpeg[:30], "truncated"),
        "html-page": (b"<!DOCTYPE html><html><body>404 Not Found</body></html>", "HTML page"),
        "postscript": (encoded(card(), "EPS"), "postscript"),
        "bomb": (bomb(), "limit"),
    }
