"""Prints OpenCV's mean time to preprocess an image, in ns. `preprocess.rs` compares with it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

CASE, FOLDER, THREADS = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
RESNET50_MEAN_RGB = np.array([123.68, 116.78, 103.94], np.float32).reshape(3, 1, 1)


def centre_crop(image: Any, interpolation: int) -> Any:
    short_side = min(image.shape[:2])  # Resized to 256 pixels. The crop is 224 x 224.
    height, width = (256 * side // short_side for side in image.shape[:2])
    top, left = (height - 224) // 2, (width - 224) // 2
    resized = cv2.resize(image, (width, height), interpolation=interpolation)
    return resized[top : top + 224, left : left + 224]


def to_planes(image: Any, mean: Any) -> Any:
    """Puts the channels first. NumPy does so several times as fast as `cv2.dnn.blobFromImage`."""
    tensor = image.transpose(2, 0, 1).astype(np.float32, order="C")
    tensor -= mean
    return tensor


def preprocess(path: Path) -> int:
    start = time.perf_counter_ns()
    image: Any = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    match CASE:
        case "mobilenet-uint8":
            np.ascontiguousarray(centre_crop(image, cv2.INTER_LINEAR))
        case "mobilenet-float":
            tensor = to_planes(centre_crop(image, cv2.INTER_LINEAR), mean=127.5)
            tensor *= 1 / 127.5  # Pixels of 0 to 255 are now -1 to 1.
        case "resnet50-float":
            to_planes(centre_crop(image, cv2.INTER_AREA), RESNET50_MEAN_RGB)
        case "ssd-uint8":
            cv2.resize(image, (300, 300))
        case _:
            raise ValueError(CASE)
    return time.perf_counter_ns() - start


# As in wattrig, each thread works on whole images. They run in parallel: OpenCV releases the GIL.
cv2.setNumThreads(1)
with ThreadPoolExecutor(THREADS) as pool:
    times = list(pool.map(preprocess, sorted(FOLDER.glob("*.jpg"))))
print(sum(times) / len(times))
