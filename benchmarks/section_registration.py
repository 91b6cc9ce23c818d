"""Landmark error of `register_section` on real serial sections, as they are and after harder changes.

    python benchmarks/section_registration.py FOLDER [CHANGE ...]

FOLDER holds NAME.jpg and NAME.csv (x, y) for each section. The landmarks only score the result.
"""

import sys
import time
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from spanflow import register_section


def turned(image, xy, degrees, scale=1.0, fill=255):
    height, width = image.shape[:2]
    side = int(np.hypot(height, width) * scale)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    smooth = cv2.GaussianBlur(image, (0, 0), 0.4 / scale)
    return cv2.warpAffine(smooth, matrix, (side, side), borderValue=(fill,) * 3), np.c_[
        xy, xy[:, 0] ** 0
    ] @ matrix.T


def cut(image, xy):
    kept = int(0.6 * image.shape[1])
    return image[:, :kept], np.where(xy[:, :1] < kept, xy, np.nan)


CHANGES = {
    "plain": lambda image, xy: (image, xy),
    "mirrored": lambda image, xy: (image[:, ::-1], np.c_[image.shape[1] - 1 - xy[:, 0], xy[:, 1]]),
    "turned_90": lambda image, xy: (np.rot90(image), np.c_[xy[:, 1], image.shape[1] - 1 - xy[:, 0]]),
    "turned_135_half_size": lambda image, xy: turned(image, xy, 135, 0.5),
    "turned_25_on_black": lambda image, xy: turned(image, xy, 25, 1.3, fill=0),
    "cut_to_60_percent": cut,
}


def main(folder, *changes):
    sections = [
        (np.asarray(Image.open(path).convert("RGB")), pd.read_csv(path.with_suffix(".csv")).to_numpy())
        for path in sorted(Path(folder).glob("*.jpg"))
    ]
    for change in changes or CHANGES:
        rows, start = [], time.process_time()
        for (fixed, truth), section in combinations(sections, 2):
            moving, xy = CHANGES[change](*section)
            transform, kept = register_section(fixed, moving), np.isfinite(xy[:, 0])
            error = np.linalg.norm(transform.points(xy[kept]) - truth[kept], axis=1)
            rows.append((np.median(error) / np.hypot(*fixed.shape[:2]), transform.score, transform.rival))
        errors, scores, rivals = np.transpose(rows)
        print(
            f"{change}: median error {np.median(errors):.5f}, worst pair {errors.max():.4f}; "
            f"least score {scores.min():.2f}, best rival {rivals.max():.2f}; "
            f"{(time.process_time() - start) / len(rows):.1f} CPU s a pair"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
