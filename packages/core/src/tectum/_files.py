"""Model files: one safetensors file, with JSON metadata that refers to its arrays."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tectum._errors import ModelFileError, TectumError
from tectum._graph.value import Array
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import models
from tectum._plugins.registry import file_context

FORMAT_VERSION = 1
_ARRAY, _ITEMS = "$array", "$items"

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
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def save(model: Any, path: str | os.PathLike[str], notes: Mapping[str, Any] | None = None) -> None:
    """Write any model that has ``export``. If that fails, an earlier file stays as it was."""
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    with file_context() as components:
        saved = SavedFile(
            models.name_of(type(model)), components, model.export(), dict(notes or {})
        )
    tree = {"format": FORMAT_VERSION, **_encode(saved._asdict(), "", arrays)}
    data = safetensors.numpy.save(arrays, {"tectum": json.dumps(tree)})
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise ModelFileError(f"Cannot write {path}: {error.strerror}.") from error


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
            saved = SavedFile(*(_decode(tree[key], file.get_tensor) for key in SavedFile._fields))
            return _checked(saved)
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


def _decode(node: Any, tensor: Callable[[str], Array]) -> Any:
    if isinstance(node, list):
        return [_decode(item, tensor) for item in node]
    if not isinstance(node, dict):
        return node
    if _ARRAY in node:
        return tensor(node[_ARRAY])
    return {_key(key): _decode(item, tensor) for key, item in node.get(_ITEMS, node.items())}


def _key(node: Any) -> Any:
    return tuple(map(_key, node)) if isinstance(node, list) else node
