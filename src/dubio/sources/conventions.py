"""What the JSON files beside predictions say about them: nnU-Net's, and those of `dubio predict`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.sources.options import parse_label, parse_spacing

NNUNET, PREDICT = "nnU-Net", "dubio predict"
NNUNET_KEYS = ("probabilities", "softmax")
LARGEST_JSON = 64 * 2**20


@dataclass(frozen=True, kw_only=True)
class Convention:
    """How a folder's npz files were written. They hold probabilities shaped (C, Z, Y, X) or (C, Y, X)."""

    tool: str
    #: The files that say so.
    sidecars: tuple[Path, ...] = ()
    #: How many channels there must be.
    channels: int | None = None
    #: For independent sigmoid channels, the label that each paints.
    paint: tuple[int, ...] | None = None
    background: int | None = 0
    ignore: int | None = None
    class_names: tuple[tuple[int, str], ...] = ()
    #: Whether probabilities are in RAS while masks keep their own orientation; None if nothing says.
    reoriented: bool | None = None
    #: How many samples were averaged before saving.
    samples: int = 1


#: An npz with a mask beside it, and no JSON.
BARE_NNUNET = Convention(tool=NNUNET)


@dataclass(frozen=True)
class FolderNotes:
    """A folder's convention, and what it records for single cases."""

    convention: Convention
    images: Path | None = None
    spacings: dict[str, tuple[float, ...]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def read_notes(folder: Path) -> FolderNotes | None:
    if (folder / "dubio.json").is_file():
        return _parsed(folder / "dubio.json", _dubio_notes)
    # Training leaves MODEL/fold_0/validation, with the JSON files in MODEL.
    full = folder.resolve()
    above = {"validation": full.parent.parent, "postprocessed": full.parent}.get(full.name)
    for home in (folder, above):
        if home is not None and (home / "dataset.json").is_file():
            return _parsed(home / "dataset.json", _nnunet_notes)
    return FolderNotes(BARE_NNUNET) if (folder / "plans.pkl").is_file() else None  # version 1; never opened


def slice_spacing(mask: Path) -> tuple[Path, tuple[float, ...]] | None:
    """nnU-Net keeps the spacing of a 3-D TIFF in CASE.json."""
    sidecar = mask.with_suffix(".json")
    if mask.suffix.lower() not in (".tif", ".tiff") or not sidecar.is_file():
        return None
    return sidecar, parse_spacing(_load(sidecar).get("spacing"), f"{sidecar}: spacing")


def _load(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_JSON:
            raise ValueError(f"over {LARGEST_JSON >> 20} MiB")
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not readable JSON ({error}). Restore it, or remove it.") from error
    return content if isinstance(content, dict) else {}


def _parsed(path: Path, parse: Callable[[Path, dict[str, Any]], FolderNotes | None]) -> FolderNotes | None:
    content = _load(path)
    try:
        return parse(path, content)
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: an entry is missing or of the wrong type ({error}). Restore the file, or remove it."
        ) from error


def _dubio_notes(path: Path, content: dict[str, Any]) -> FolderNotes:
    if content["format"] != 1:
        raise InputError(f"{path}: has format {content['format']}, and this dubio reads 1. Update dubio.")
    if content["kind"] != "segmentation":
        raise InputError(f"{path}: this folder holds no segmentations. Pass what `dubio predict` wrote.")
    convention = Convention(
        tool=PREDICT,
        sidecars=(path,),
        background=parse_label(content.get("background", 0), f"{path}: background"),
        ignore=parse_label(content.get("ignore"), f"{path}: ignore"),
        class_names=tuple((int(label), str(name)) for label, name in (content.get("names") or {}).items()),
        samples=int(content.get("samples") or 1),
    )
    spacings = {
        case: parse_spacing(steps, f"{path}: spacing")
        for case, steps in (content.get("spacing") or {}).items()
        if steps is not None
    }
    problems = {case: str(cause) for case, cause in (content.get("invalid") or {}).items()}
    images = path.parent / content["images"] if content.get("images") else None
    return FolderNotes(convention, images, spacings, problems)


def _nnunet_notes(path: Path, content: dict[str, Any]) -> FolderNotes | None:
    labels = content.get("labels")
    if not isinstance(labels, dict):
        return None  # another tool's dataset.json
    if "background" not in labels and all(
        label.isdigit() for label in labels
    ):  # version 1: {"0": "background"}
        labels = {str(name): int(label) for label, name in labels.items()}
    regions = {
        name: [int(label) for label in (value if isinstance(value, list) else [value])]
        for name, value in labels.items()
        if name != "ignore"
    }
    paint = None
    names = [(members[0], name) for name, members in regions.items() if len(members) == 1]
    channels = len({label for members in regions.values() for label in members})
    if any(len(members) > 1 for members in regions.values()):
        paint = tuple(int(label) for label in content["regions_class_order"])
        painted = [name for name, members in regions.items() if any(members)]
        names, channels = [(0, "background"), *zip(paint, painted, strict=True)], len(paint)
        if not all(0 <= label < 2**16 for label in paint):
            raise ValueError("regions_class_order")
    plans = path.with_name("plans.json")
    reader = _load(plans).get("image_reader_writer") if plans.is_file() else None
    return FolderNotes(
        Convention(
            tool=NNUNET,
            sidecars=(path, plans) if reader else (path,),
            channels=channels,
            paint=paint,
            ignore=parse_label(labels.get("ignore"), f"{path}: ignore"),
            class_names=tuple(names),
            reoriented="WithReorient" in reader if reader else None,
        )
    )
