"""IDX, the format of MNIST and its kin."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tectum import Array, DataError, Dataset
from tectum.reading import check_size, read_bytes, reading
from tectum_datasets._arrays import checked, from_arrays, with_test
from tectum_datasets._formats import IDX_NAME, idx_files
from tectum_datasets._schema import Schema

ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read a file of images with the labels beside it, or a folder of training and test pairs.

    An image is a sequence of its rows or, with ``images="flat"``, one row of all its pixels.
    """
    path = Path(path)
    if not path.is_dir():
        return _examples(path, options)
    images = {stem: file for stem, file in idx_files(path).items() if "images" in stem}
    train = [file for stem, file in images.items() if "train" in stem]
    test = [file for stem, file in images.items() if re.search("t10k|test", stem)]
    if len(images) == 1:
        return _examples(next(iter(images.values())), options)
    if (len(train), len(test), len(images)) != (1, 1, 2):
        found = ", ".join(sorted(file.name for file in images.values())) or "none"
        raise DataError(
            f"{path} should hold one IDX file of training images and one of test images. "
            f"Found: {found}. Name a file instead."
        )
    data = _examples(train[0], options)
    return with_test(data, _examples(test[0], data.schema))


def _examples(path: Path, options: Mapping[str, Any]) -> Dataset:
    x, y = _array(path), None
    if x.ndim == 1:
        raise DataError(f"{path} holds labels. Name the file of images, or the folder.")
    name = IDX_NAME.fullmatch(path.name)
    if name and "images" in (stem := name["stem"].lower()):
        labels = idx_files(path.parent).get(stem.replace("images", "labels"))
        y = _array(labels) if labels else None
    schema = Schema.of(options)
    if y is not None and not schema.target_columns:
        schema = replace(schema, target_columns=("label",))
    if y is not None and y.ndim == 1 and y.dtype.kind != "f" and schema.task is None:
        schema = replace(schema, task="classification")
    return from_arrays(path, schema, x, y)


def _array(path: Path) -> Array:
    contents = read_bytes(path)
    start = 4 + 4 * contents[3] if len(contents) >= 4 else 4
    if len(contents) < start or any(contents[:2]) or contents[2] not in ELEMENT_TYPES:
        raise DataError(f"{path} has no IDX header. If it is gzipped, its name must end in .gz.")
    dtype = np.dtype(ELEMENT_TYPES[contents[2]])
    shape = tuple(np.frombuffer(contents[4:start], ">u4").tolist())
    size = math.prod(shape) * dtype.itemsize
    check_size(f"By its header, {path}", size)
    if size != len(contents) - start:
        raise DataError(
            f"{path} is damaged: the shape {shape} in its header takes {size:,} bytes, "
            f"and {len(contents) - start:,} follow."
        )
    with reading(path, ValueError):  # NumPy limits the number of axes
        return checked(
            str(path), np.frombuffer(contents, dtype, offset=start).reshape(shape).copy()
        )
