"""Whether two images are one picture: cropped, scaled, mirrored, recoloured or captioned.

An embedding cannot tell an edited repost from another photo of the same kind. Geometry can: in a repost, many corners
map onto the original's under one shift, turn and scale.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from multicheck.cache import Cache, digest
from multicheck.data.images import decode
from multicheck.schema import LoadedPair

REVISION = "1"  # raise it with any change that alters an answer
SIDE = 192  # the longer one, in pixels
CORNERS = 200
MIN_MATCHES = 11  # unrelated photos reach 10, and seldom pass 7
MIN_SPREAD = 0.05  # of either picture: a shared logo or caption seldom covers as much
_PATCH = 19


class _Corners(NamedTuple):
    points: NDArray[np.float32]  # [N, 2]
    descriptions: NDArray[np.uint8]  # [N, 32]
    area: int  # of the picture


def has_copy(pair: LoadedPair, cache: Cache | None) -> bool:
    """Whether a pair has two images that are one picture."""
    if not (pair.claim.image and pair.document.image):
        return False
    if cache is None:
        return is_copy(pair.claim.image, pair.document.image)
    key = digest("copy", REVISION, pair.claim.image, pair.document.image)
    if (stored := cache.get(key)) is None:
        cache.put(key, stored := bytes([is_copy(pair.claim.image, pair.document.image)]))
    return bool(stored[0])


def is_copy(first: bytes, second: bytes) -> bool:
    if first == second:
        return True
    picture, original = _grey(first), _corners(_grey(second))
    return any(_agree(_corners(view), original) for view in (picture, picture[:, ::-1]))


def _grey(data: bytes) -> NDArray[np.uint8]:
    image = decode(data, least_side=SIDE // 2).convert("L")
    size = (max(2 * _PATCH, round(side * SIDE / max(image.size))) for side in image.size)
    return np.asarray(image.resize(tuple(size), Image.Resampling.BILINEAR))  # type: ignore[arg-type]


def _corners(picture: NDArray[np.uint8]) -> _Corners:
    detector = cv2.ORB.create(CORNERS, nlevels=5, edgeThreshold=_PATCH, patchSize=_PATCH, fastThreshold=10)
    found, descriptions = detector.detectAndCompute(picture, None)
    return _Corners(np.asarray(cv2.KeyPoint.convert(found)), np.asarray(descriptions), picture.size)


def _agree(first: _Corners, second: _Corners) -> bool:
    if min(len(first.points), len(second.points)) < MIN_MATCHES:
        return False
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.descriptions, second.descriptions)
    if len(matches) < MIN_MATCHES:
        return False
    here, there = first.points[[m.queryIdx for m in matches]], second.points[[m.trainIdx for m in matches]]
    _, fitting = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=3, maxIters=300)
    fits = fitting[:, 0] > 0
    if fits.sum() < MIN_MATCHES:
        return False
    spreads = [cv2.contourArea(cv2.convexHull(p[fits])) / side.area for p, side in ((here, first), (there, second))]
    return bool(max(spreads) >= MIN_SPREAD)
