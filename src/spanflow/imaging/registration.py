"""Rigid registration of one round's nuclear stain to another's."""

from dataclasses import dataclass

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.errors import BadCore


@dataclass(frozen=True)
class Transform:
    """`matrix` (2 x 3) takes pixel positions in the moving image to positions in the fixed one."""

    matrix: Array

    def points(self, xy: Array) -> Array:
        moved: Array = np.asarray(xy, float) @ self.matrix[:, :2].T + self.matrix[:, 2]
        return moved

    def warp(self, moving: Array, shape: tuple[int, ...]) -> Array:
        """The moving image in the fixed frame, with NaN where it has no pixels."""
        return np.asarray(
            cv2.warpAffine(moving.astype(np.float32), self.matrix, shape[::-1], borderValue=np.nan)
        )


def register_round(fixed: Array, moving: Array, pixel_size_um: float) -> Transform:
    sigma = max(1.0, 1.5 / pixel_size_um)
    fixed, moving = (
        cv2.GaussianBlur(np.sqrt(np.abs(i), dtype=np.float32), (0, 0), sigma) for i in (fixed, moving)
    )
    height, width = np.minimum(fixed.shape, moving.shape)
    a, b = (np.fft.rfft2(i[:height, :width] - i.mean()) for i in (fixed, moving))
    peak = np.array(np.unravel_index(np.fft.irfft2(a.conj() * b, (height, width)).argmax(), (height, width)))
    dy, dx = np.add(peak, [height // 2, width // 2]) % [height, width] - [height // 2, width // 2]
    start = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 60, 1e-5)
    try:
        _, found = cv2.findTransformECC(fixed, moving, start, cv2.MOTION_EUCLIDEAN, criteria, None, 1)
    except cv2.error as error:
        raise BadCore("the nuclear stains of two rounds do not match") from error
    return Transform(cv2.invertAffineTransform(found).astype(float))
