"""One reader for each file format.

A reader is a module with `open_stored(path, stack, key, role) -> StoredArray`. A container's also has
`keys(path)`, and `texts(path, key)` if it can hold text. One whose values may lie in other files has
`data_files(path)`. A reader may raise anything, and return values in any byte order: both are put right here.
"""

import dataclasses
import functools
import importlib
import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np

from dubio.errors import InputError, within
from dubio.formats.limits import MIB, check_block, check_values
from dubio.formats.stored import Role, StoredArray
from dubio.maps.blocks import Region
from dubio.out_of_memory import has_room_for, is_out_of_memory, out_of_memory, refusing_lack_of_memory

_SUFFIXES_OF_READER = {
    "npy": (".npy", ".npz"),
    "pictures": (".png", ".jpg", ".jpeg", ".webp", ".bmp"),
    "tiff": (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".ome.btf"),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".seg.nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "zarr": (".zarr", ".ome.zarr"),
    "safetensors": (".safetensors",),
}
_READERS = {suffix: reader for reader, suffixes in _SUFFIXES_OF_READER.items() for suffix in suffixes}
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
#: With less memory than this to spare, any library may fail in any way.
_SPARE_BYTES = 32 * MIB

#: In lower case, longest first. A `.zarr` is a folder.
SUFFIXES = tuple(sorted(_READERS, key=len, reverse=True))


@functools.lru_cache(maxsize=2**14)  # a search asks some fifteen times for each file
def split_suffix(name: str) -> tuple[str, str] | None:
    """A file name's stem, and its suffix in lower case; None if no reader takes it."""
    last = name.rfind(".")
    for dot in (name.rfind(".", 0, last), last):  # a suffix has two parts at most
        if dot > 0 and (suffix := name[dot:].lower()) in _READERS:
            return name[:dot], suffix
    return None


def format_of(path: Path) -> str | None:
    """The name of the reader that takes a file of this name, such as "nifti"."""
    parts = split_suffix(path.name)
    return _READERS[parts[1]] if parts else None


def list_keys(path: str | os.PathLike[str]) -> list[str]:
    """The names of the arrays in a container. Other files have none."""
    with _refusing_failures(Path(path)):
        reader = _reader(Path(path))
        return reader.keys(Path(path)) if hasattr(reader, "keys") else []


def read_texts(path: Path, key: str) -> np.ndarray | None:
    """A container's array of text, as str objects. None if it holds anything else."""
    with _refusing_failures(path):
        reader = _reader(path)
        cells = reader.texts(path, key) if hasattr(reader, "texts") else None
    if cells is None:
        return None
    decoded = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in cells.flat]
    return np.array([str(each) for each in decoded], object).reshape(cells.shape)


def data_files(path: Path) -> list[Path]:
    """Every file whose change would change the array: itself, a detached header's data, a store's chunks."""
    with _refusing_failures(path):
        reader = _reader(path)
        return reader.data_files(path) if hasattr(reader, "data_files") else [path]


@contextmanager
def open_array(
    path: str | os.PathLike[str], *, key: str | None = None, role: Role = "prediction"
) -> Iterator[StoredArray]:
    """Read a file's header. Whatever goes wrong, now or in `read`, is an InputError that names the file.

    `key` names an array in a container, and other formats ignore it. `role` says what a palette, colours or
    a container's several arrays stand for. So that all who pass over a bad file pass over one that is too
    large, a lack of memory anywhere in the block is an InputError too.
    """
    if not isinstance(path, Path):  # Path would parse one of its own again
        path = Path(path)
    with refusing_lack_of_memory(), ExitStack() as stack:
        with _refusing_failures(path):
            if not path.stat().st_size and not path.is_dir():
                raise InputError("is empty. Copy or export it again.")
            stored: StoredArray = _reader(path).open_stored(path, stack, key, role)
            check_values(stored.shape, stored.dtype)
            check_block(stored.chunks or (), stored.dtype.itemsize)
        native = stored.dtype.newbyteorder("=")
        one_at_a_time = threading.Lock()
        chunk_bytes = math.prod(stored.chunks or ()) * stored.dtype.itemsize

        def read(region: Region) -> np.ndarray:
            bounds = (part.indices(length) for part, length in zip(region, stored.shape, strict=True))
            region = tuple(slice(start, stop) for start, stop, _ in bounds)
            region_bytes = math.prod(max(part.stop - part.start, 0) for part in region) * native.itemsize
            # A decoder holds the packed chunk, and a buffer that it doubles until the values fit.
            with one_at_a_time, _refusing_failures(path, needed=region_bytes + 3 * chunk_bytes):
                values = np.asarray(stored.read(region))
            return values if values.dtype.isnative else values.byteswap(inplace=True).view(native)

        spacing = tuple(float(step) if step and 0 < step < math.inf else None for step in stored.spacing)
        yield dataclasses.replace(stored, dtype=native, read=read, spacing=spacing)


def _reader(path: Path) -> ModuleType:
    """The module that reads the file. It is imported on first use, and its library with it."""
    if parts := split_suffix(path.name):
        return _module(_READERS[parts[1]])
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            "is a pickle, which dubio never loads because that can run code. "
            "Save the array as .npy, .npz or .safetensors."
        )
    raise InputError(f"is in no format that dubio reads. Save it as one of: {' '.join(_READERS)}")


@functools.cache
def _module(reader: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{reader}")


@contextmanager
def _refusing_failures(path: Path, needed: int = 0) -> Iterator[None]:
    """Turn whatever the block raises into an InputError that names the file.

    HDF5's filters and Blosc fail in the same words on damage and on a lack of memory. So the file is called
    damaged only if the bytes that the block `needed` are to be had.
    """
    try:
        with within(path):
            yield
    except InputError:
        raise
    except FileNotFoundError as error:
        missing = f"needs {error.filename}, which does not exist" if path.exists() else "does not exist"
        raise InputError(f"{missing}. Check the path.", file=path) from error
    except PermissionError as error:
        raise InputError("may not be read. Check its permissions.", file=path) from error
    except Exception as error:  # decoders raise every kind of exception on damaged bytes
        if is_out_of_memory(error) or not has_room_for(needed + _SPARE_BYTES):
            raise out_of_memory(path) from error
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"cannot be read, and may be cut short or damaged ({cause}). Copy or export it again.", file=path
        ) from error
