"""GeoTIFFs with the tags that GDAL writes."""

import numpy as np
import tifffile

#: In metres. Columns run east in steps of 10, and rows south in steps of 20.
WEST, NORTH = 500_000, 4_100_000
UTM = {1024: 1, 1025: 1, 3072: 32633, 3076: 9001}


def geotiff(path, array, *, corner=(WEST, NORTH), steps=(10, -20), keys=UTM, tags=None, mask=None, **options):
    """`array` is (Y, X) or (bands, Y, X). `tags` are further ones, of text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    directory = [1, 1, 0, len(keys), *(n for key, value in keys.items() for n in (key, 0, 1, value))]
    extra = [(34735, "H", len(directory), directory, True)]
    if steps[1] < 0:
        extra += [
            (33550, "d", 3, (steps[0], -steps[1], 0), True),
            (33922, "d", 6, (0, 0, 0, *corner, 0), True),
        ]
    else:
        matrix = [[steps[0], 0, 0, corner[0]], [0, steps[1], 0, corner[1]], [0] * 4, [0, 0, 0, 1]]
        extra.append((34264, "d", 16, np.ravel(matrix).tolist(), True))
    extra += [(code, "s", 0, text, True) for code, text in (tags or {}).items()]
    options = {"photometric": "minisblack", "metadata": None} | options
    if array.ndim == 3:
        options.setdefault("planarconfig", "separate")
    with tifffile.TiffWriter(path) as file:
        file.write(array, extratags=extra, **options)
        if mask is not None:
            file.write(mask, subfiletype=4, photometric="mask", metadata=None)
            file.write(array[..., ::2, ::2], subfiletype=1, **options)
            file.write(mask[::2, ::2], subfiletype=5, photometric="mask", metadata=None)
    return path


def corner_of(row, column):
    return WEST + 10 * column, NORTH - 20 * row
