"""Each way of storing an array, written by the format's own library."""

import gzip
import math
import zipfile

import h5py
import nibabel
import nrrd
import numpy as np
import safetensors.numpy
import SimpleITK
import tifffile
import zarr


def hdf5(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("some/where", data=values, **options)


def metaimage(path, values, *, compress=False):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values.T, isVector=False), str(path), compress)


def nifti(path, values, kind=nibabel.Nifti1Image, order="<"):
    header = kind.header_class(endianness=order)
    header.set_data_dtype(values.dtype)
    nibabel.save(kind(values, np.eye(4), header), path)


def nifti_in_members(path, values):
    """As bgzip writes."""
    raw = nibabel.Nifti1Image(values, np.eye(4)).to_bytes()
    path.write_bytes(
        b"".join(gzip.compress(raw[at : at + 999]) for at in range(0, len(raw), 999)) + gzip.compress(b"")
    )


def npz_bzip2(path, values):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive, archive.open("p.npy", "w") as member:
        np.save(member, values)


def tiff(**options):
    return lambda path, values: tifffile.imwrite(path, values, **{"photometric": "minisblack", **options})


def tiff_in_calls(path, values):
    with tifffile.TiffWriter(path) as file:
        for plane in values:
            file.write(plane, photometric="minisblack")


def zarr_array(path, values, **options):
    """Values are assigned, since Zarr 3.0 loses parts of shards that it is given as `data`."""
    zarr.create_array(path, shape=values.shape, dtype=values.dtype, **options)[...] = values


def ome_zarr(path, values, *, scale=None, units=None, shift=None, version=3, **notes):
    """As the ome-zarr library writes: OME-Zarr 0.4 in Zarr 2, and 0.5 in Zarr 3."""
    axes = [{"name": name, "type": "space"} for name in "zyx"[-values.ndim :]]
    for axis, unit in zip(axes, units or (), strict=False):
        axis["unit"] = unit
    stated = {"scale": scale, "translation": shift}
    transforms = [{"type": kind, kind: numbers} for kind, numbers in stated.items() if numbers]
    notes["multiscales"] = [
        {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": transforms}]}
    ]
    zarr.open_group(path, mode="w", zarr_format=version).attrs.update(
        notes if version == 2 else {"ome": notes}
    )
    zarr_array(path / "s0", values, zarr_format=version)
    return path


def label_image(store, name, values, version=3, **options):
    zarr.open_group(store / "labels", mode="a", zarr_format=version)
    return ome_zarr(store / "labels" / name, values, version=version, **{"image-label": {}}, **options)


def zarr_in_thirds(version, sharded=False):
    def write(path, values):
        chunks = tuple(math.ceil(length / 3) for length in values.shape)
        shards = tuple(2 * side for side in chunks) if sharded else None
        zarr_array(path, values, chunks=chunks, shards=shards, zarr_format=version)

    return write


def nrrd_as(encoding):
    return lambda path, values: nrrd.write(str(path), values, {"encoding": encoding}, compression_level=1)


def big_endian(values):
    return values.astype(values.dtype.newbyteorder(">"))


#: File name, and the function that writes an array there.
WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "big.npy": lambda path, values: np.save(path, big_endian(values)),
    "stored.npz": lambda path, values: np.savez(path, values),
    "deflated.npz": lambda path, values: np.savez_compressed(path, spacing=[1, 2], p=values),
    "bzip2.npz": npz_bzip2,
    "plain.nii": nifti,
    "packed.nii.gz": nifti,
    "second.nii.gz": lambda path, values: nifti(path, values, nibabel.Nifti2Image, ">"),
    "members.nii.gz": nifti_in_members,
    "plain.tif": tiff(),
    "big.tif": tiff(byteorder=">", bigtiff=True),
    "strips.tif": tiff(compression="lzw", rowsperstrip=5),
    "tiles.tiff": tiff(compression="zlib", tile=(16, 16), predictor=True),
    "volume.tif": tiff(compression="zlib", tile=(2, 16, 16), volumetric=True),
    "interleaved.tif": tiff(compression="zlib", planarconfig="contig", rowsperstrip=2),
    "planar.tif": tiff(compression="zlib", planarconfig="separate", byteorder=">"),
    "calls.tif": tiff_in_calls,
    "imagej.tif": tiff(imagej=True, photometric=None),
    "stack.ome.tif": tiff(ome=True, compression="zlib"),
    "raw.nrrd": nrrd_as("raw"),
    "gzip.nrrd": nrrd_as("gzip"),
    "bzip2.nrrd": nrrd_as("bzip2"),
    "text.nrrd": nrrd_as("ascii"),
    "detached.nhdr": nrrd_as("gzip"),
    "plain.mha": metaimage,
    "packed.mha": lambda path, values: metaimage(path, values, compress=True),
    "detached.mhd": metaimage,
    "plain.h5": hdf5,
    "chunked.hdf5": lambda path, values: hdf5(path, big_endian(values), chunks=True, compression="gzip"),
    "second.zarr": zarr_in_thirds(2),
    "third.zarr": zarr_in_thirds(3),
    "sharded.zarr": zarr_in_thirds(3, sharded=True),
    "p.safetensors": lambda path, values: safetensors.numpy.save_file({"p": values}, path),
}
