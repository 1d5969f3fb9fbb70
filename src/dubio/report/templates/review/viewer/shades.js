// Paints a tile's image through the grey scale, with the uncertainty over it, a pixel for each of the tile's.

// From this uncertainty on, of 255, the overlay has its full opacity. Less fades out, so that the image shows.
const OPAQUE_DOUBT = 128;

// A canvas whose rows run along the plane's `down` axis. It is kept until something that it shows changes.
function shadesOf(tile, { down, right }) {
  const ends = sight.image ? greys.ends() : null;
  const opacity = look.heat && !look.bare && tile.uncertainty ? look.opacity : 0;
  const key = JSON.stringify([ends, opacity, aloneLabel()]);
  if (tile.shades?.key === key) return tile.shades.canvas;
  const [height, width] = [down, right].map((axis) => lengthOf(tile.ranges[axis]));
  const picture = new ImageData(width, height);
  const grid = { height, width, rowStride: tile.strides[down], columnStride: tile.strides[right] };
  if (ends) paintImage(picture.data, grid, tile.image, ends);
  else new Uint32Array(picture.data.buffer).fill(packed([14, 14, 14], 255));
  if (opacity) paintDoubt(picture.data, grid, tile, ends ? opacity : 1);
  const canvas = Object.assign(tile.shades?.canvas ?? document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  tile.shades = { key, canvas };
  return canvas;
}

const packed = ([red, green, blue], alpha) => new Uint32Array(Uint8Array.of(red, green, blue, alpha).buffer)[0];

// The array clamps each value, and makes NaN black.
function paintImage(pixels, { height, width, rowStride, columnStride }, [red, green = red, blue = red], [low, high]) {
  const gain = 255 / (high - low);
  for (let row = 0, to = 0; row < height; row++) {
    for (let column = 0, from = row * rowStride; column < width; column++, from += columnStride, to += 4) {
      pixels[to] = (red[from] - low) * gain;
      pixels[to + 1] = (green[from] - low) * gain;
      pixels[to + 2] = (blue[from] - low) * gain;
      pixels[to + 3] = 255;
    }
  }
}

function paintDoubt(pixels, { height, width, rowStride, columnStride }, { uncertainty, labels, truth }, opacity) {
  const [heat, alone] = [sight.heat, aloneLabel()];
  for (let row = 0, to = 0; row < height; row++) {
    for (let column = 0, from = row * rowStride; column < width; column++, from += columnStride, to += 4) {
      const doubt = uncertainty[from];
      if (!doubt || (alone !== null && labels?.[from] !== alone && truth?.[from] !== alone)) continue;
      const share = opacity * Math.min(1, doubt / OPAQUE_DOUBT);
      for (let part = 0; part < 3; part++) pixels[to + part] += share * (heat[3 * doubt + part] - pixels[to + part]);
    }
  }
}
