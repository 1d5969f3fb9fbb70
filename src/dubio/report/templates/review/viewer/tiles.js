// A tile holds the raw values of every layer in a window of one slice. A pane draws the last that it got.

const ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};
// A slice of up to so many pixels comes whole, and no tile has more than the second number.
const [WHOLE_SLICE, LARGEST_TILE] = [1.5 * 2 ** 20, 2 ** 22];
// A tile reaches beyond the view by this share of it, so that a small pan needs no new one.
const TILE_MARGIN = 0.2;

const lengthOf = ([start, stop, step]) => Math.ceil((stop - start) / step);
const pixelsIn = (ranges) => ranges.reduce((product, range) => product * lengthOf(range), 1);

// For each axis the start, stop and step that the pane needs, with a `margin`.
function rangesFor(pane, margin, steps = []) {
  const { across, down, right } = pane.plane;
  const isWhole = sight.shape[down] * sight.shape[right] <= WHOLE_SLICE;
  return sight.shape.map((side, axis) => {
    if (axis === across) return [sight.point[axis], sight.point[axis] + 1, 1];
    if (isWhole) return [0, side, 1];
    const [first, last] = pane.visible(axis);
    const step = steps[axis] ?? Math.max(1, Math.floor(1 / pane.scale(axis)));
    const start = clamp(Math.floor((first - margin * (last - first)) / step) * step, 0, side - 1);
    return [start, clamp(Math.ceil(last + margin * (last - first)), start + 1, side), step];
  });
}

// The ranges to ask for, or null if the pane's tile will do.
function wantedRanges(pane) {
  let ranges = rangesFor(pane, TILE_MARGIN);
  while (pixelsIn(ranges) > LARGEST_TILE) ranges = rangesFor(pane, TILE_MARGIN, ranges.map(([, , step]) => step + 1));
  const needed = rangesFor(pane, 0, ranges.map(([, , step]) => step));
  const covers = ([start, stop, step], axis) => start <= needed[axis][0] + step - 1 && stop >= needed[axis][1] && step <= needed[axis][2];
  const isOnSlice = !sight.isVolume || pane.tile?.slice === sight.point[pane.plane.across];
  return pane.tile?.channels === greys.channels().join() && isOnSlice && pane.tile.ranges.every(covers) ? null : ranges;
}

async function fetchTile(plane, ranges) {
  const [{ index, stamp, image, layers }, channels] = [sight, greys.channels()];
  const box = ranges.map((range) => range.join(":")).join();
  const bytes = await line.bytes(index, "/window", { stamp, box, channels: channels.join() });
  let offset = 0;
  const next = (type) => {
    const values = new ARRAYS[type](bytes, offset, pixelsIn(ranges));
    offset += Math.ceil(values.byteLength / 8) * 8;
    return values;
  };
  const strides = ranges.map((_, axis) => pixelsIn(ranges.slice(axis + 1)));
  return {
    ranges,
    strides,
    slice: ranges[plane.across]?.[0] ?? null,
    channels: channels.join(),
    image: channels.map(() => next(image.type)),
    ...Object.fromEntries(layers.map(([name, type]) => [name, next(type)])),
    // How far into the arrays an index of the grid leads along one axis, or -1 outside the tile.
    offsetOf(axis, at) {
      const [start, stop, step] = ranges[axis];
      return at >= start && at < stop ? Math.floor((at - start) / step) * strides[axis] : -1;
    },
  };
}
