"""Model files: one safetensors file, with JSON metadata that refers to its arrays."""

import contextlib
import errno
import glob
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tectum._errors import ModelFileError, TectumError
from tectum._graph.value import Array
from tectum._memory import require_memory, size_of
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import models
from tectum._plugins.registry import file_context

FORMAT_VERSION = 1
_ARRAY, _ITEMS, _CHECKSUM = "$array", "$items", "sha256"
_ABANDONED_SECONDS = 60
"""A draft that nobody has written to for so long was left by a process that was killed."""
_LONGEST_HEADER = 100_000_000
"""In bytes. safetensors reads none that is longer."""

Factories = Collection[Callable[..., Any]]


class SavedFile(NamedTuple):
    """A model file's contents, before any component has been looked up."""

    model: str
    components: dict[str, dict[str, str]]
    """The distribution and version of each component that the file names."""
    contents: dict[str, Any]
    notes: dict[str, Any]
    """What the writer had to add, such as how the training data were read."""


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which replaces ``path`` only once it is complete and on disk."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "It is a folder or a device", os.fspath(path))
    ending = target.name[-50:]  # the suffix may choose a format, and the name may be at its limit
    _remove_abandoned(target.parent, f".draft-????????.{glob.escape(ending)}")
    draft = target.with_name(f".draft-{secrets.token_hex(4)}.{ending}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _remove_abandoned(folder: Path, pattern: str) -> None:
    for name in glob.glob(pattern, root_dir=folder):
        with contextlib.suppress(OSError):
            if time.time() - (folder / name).stat().st_mtime > _ABANDONED_SECONDS:
                (folder / name).unlink()


def save(model: Any, path: str | os.PathLike[str], notes: Mapping[str, Any] | None = None) -> None:
    """Write any model that has ``export``. If that fails, an earlier file stays as it was."""
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    with file_context() as components:
        saved = SavedFile(
            models.name_of(type(model)), components, model.export(), dict(notes or {})
        )
    text = json.dumps({"format": FORMAT_VERSION, **_encode(saved._asdict(), "", arrays)})
    require_memory(2 * size_of(arrays), f"Writing {path}", "Free some, and try again.")
    try:
        data = safetensors.numpy.save(sealed(text, arrays), {"tectum": text})
        if int.from_bytes(data[:8], "little") > _LONGEST_HEADER:  # older versions write it
            raise safetensors.SafetensorError("its names and plain data take over 100 MB")
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise ModelFileError(f"Cannot write {path}: {error.strerror}.") from error
    except safetensors.SafetensorError as error:
        raise ModelFileError(f"Cannot write {path}: {error}.") from error


def sealed(text: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays and one more, a checksum of them and of the metadata."""
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays.keys() - {_CHECKSUM}):
        array = np.asarray(arrays[name], arrays[name].dtype.newbyteorder("<"))
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return {**arrays, _CHECKSUM: np.frombuffer(digest.digest(), np.uint8)}


def read_file(path: str | os.PathLike[str]) -> SavedFile:
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get("tectum")
            if text is None:
                raise ModelFileError(f"{path} is a safetensors file, but not one of tectum's.")
            tree = json.loads(text)
            if tree["format"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format {tree['format']}, and this tectum reads up to "
                    f"{FORMAT_VERSION}. Upgrade tectum."
                )
            require_memory(os.path.getsize(path), f"Opening {path}", "Free some, and try again.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not np.array_equal(arrays[_CHECKSUM], sealed(text, arrays)[_CHECKSUM]):
            raise ModelFileError(f"{path} is damaged: its contents do not match their checksum.")
        return _checked(SavedFile(*(_decode(tree[key], arrays) for key in SavedFile._fields)))
    except TectumError:
        raise
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise ModelFileError(
            f"{path} is cut short, damaged or no model file ({error}).{hooks().failure_note()}"
        ) from error


def _checked(saved: SavedFile) -> SavedFile:
    match saved:
        case SavedFile(str(), dict(), dict(), dict()) if all(
            set(origin) >= {"distribution", "version"} for origin in saved.components.values()
        ):
            return saved
    raise ValueError("its metadata have the wrong form")


def load(
    path: str | os.PathLike[str],
    *,
    layers: Factories = (),
    losses: Factories = (),
    trainers: Factories = (),
    models: Factories = (),
) -> Any:
    """Open a saved model, or a file of another program that a plugin knows.

    The keywords supply classes that no registry has. Nothing in a file is ever run.
    """
    if not Path(path).is_file():
        raise ModelFileError(f"There is no file {path}.")
    foreign = hooks().call.tectum_open_model(path=Path(path))
    if foreign is not None:
        return foreign
    saved = read_file(path)
    with file_context([*layers, *losses, *trainers, *models], saved.components):
        return _restore(saved, path)


def _restore(saved: SavedFile, path: str | os.PathLike[str]) -> Any:
    kind: Any = models[saved.model]
    try:
        return kind.restore(saved.contents)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot open {path}. {error}") from error
    except TectumError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} is damaged: {type(error).__name__}: {error}.") from error


def _encode(node: Any, path: str, arrays: dict[str, Array]) -> Any:
    if isinstance(node, np.ndarray) and node.dtype.kind in "biuf":
        name = path.lstrip("/")
        while name in arrays:
            name += "'"
        arrays[name] = np.asarray(node, order="C")
        return {_ARRAY: name}
    if isinstance(node, np.ndarray | np.generic):
        return _encode(node.tolist(), path, arrays)
    if isinstance(node, list | tuple):
        return [_encode(item, f"{path}/{index}", arrays) for index, item in enumerate(node)]
    if isinstance(node, Mapping):
        encoded = {key: _encode(item, f"{path}/{key}", arrays) for key, item in node.items()}
        if all(isinstance(key, str) and not key.startswith("$") for key in encoded):
            return encoded
        # JSON would turn these keys into text, or mistake them for a reference.
        return {_ITEMS: [[_encode(key, path, arrays), item] for key, item in encoded.items()]}
    if node is None or isinstance(node, int | float | str):
        return node
    raise ModelFileError(f"Cannot save {path}: a {type(node).__name__} is no array or plain data.")


def _decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if _ARRAY in node:
        return arrays[node[_ARRAY]]
    return {_key(key): _decode(item, arrays) for key, item in node.get(_ITEMS, node.items())}


def _key(node: Any) -> Any:
    return tuple(map(_key, node)) if isinstance(node, list) else node
