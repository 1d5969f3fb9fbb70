// The masks of a strip's slices come as runs of equal pixels. They are outlined here, as in the main pictures.

function pixelsOf({ starts, values }, [height, width]) {
  const pixels = new Float64Array(height * width);
  starts.forEach((start, run) => pixels.fill(values[run], start, starts[run + 1]));
  return pixels;
}

// The same mask at about `side` pixels: a whole number of times larger, or else sampled.
function resizedMask(mask, side) {
  const longest = Math.max(...mask.shape);
  const scale = Math.floor(side / longest) || side / longest;
  const [rows, columns] = mask.shape.map((length) => {
    const kept = Math.max(1, Math.round(length * scale));
    return Array.from({ length: kept }, (_, place) => Math.floor(((place + 0.5) * length) / kept));
  });
  const resized = (runs) => {
    const [stored, made] = [pixelsOf(runs, mask.shape), new Float64Array(rows.length * columns.length)];
    let at = 0;
    for (const row of rows) for (const column of columns) made[at++] = stored[row * mask.shape[1] + column];
    return made;
  };
  return { height: rows.length, width: columns.length, labels: resized(mask.labels), objects: mask.objects && resized(mask.objects) };
}

// Calls `visit` both ways round with each two pixels that differ and lie within `reach` along a row or a column.
function eachDifference(pixels, width, reach, visit) {
  const compare = (one, other) => {
    if (pixels[one] === pixels[other]) return;
    visit(one, other);
    visit(other, one);
  };
  for (let shift = 1; shift <= reach; shift++) {
    for (let at = 0; at < pixels.length; at++) {
      if ((at % width) + shift < width) compare(at, at + shift);
      if (at + shift * width < pixels.length) compare(at, at + shift * width);
    }
  }
}

// The address of a picture of each region's inner border and a faint fill, with a white line around the chosen class.
function outlineOf(mask, { colours, opacities, chosen }, side) {
  const { height, width, labels, objects } = resizedMask(mask, side);
  const reach = Math.max(1, Math.round(Math.max(height, width) / 220));
  const [onBorder, besideChosen] = [new Uint8Array(labels.length), new Uint8Array(labels.length)];
  eachDifference(labels, width, reach, (at, other) => {
    onBorder[at] = 1;
    if (labels[other] === chosen) besideChosen[at] = 1;
  });
  if (objects) eachDifference(objects, width, reach, (at) => (onBorder[at] = 1));

  const canvas = element("canvas", { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const channels = new Map(Object.entries(colours).map(([label, colour]) => [Number(label), channelsOf(colour, context)]));
  const picture = context.createImageData(width, height);
  labels.forEach((label, at) => {
    if (besideChosen[at]) return picture.data.fill(255, 4 * at, 4 * at + 4);
    if (!channels.has(label)) return;
    const line = chosen === null || label === chosen ? 255 : opacities.faded;
    picture.data.set(channels.get(label), 4 * at);
    picture.data[4 * at + 3] = onBorder[at] ? line : opacities.fill;
  });
  context.putImageData(picture, 0, 0);
  return canvas.toDataURL();
}

// A canvas gives any opaque colour back as #rrggbb.
function channelsOf(colour, context) {
  context.fillStyle = colour;
  return [1, 3, 5].map((start) => parseInt(context.fillStyle.slice(start, start + 2), 16));
}

// Where each label lies, as top, left, height and width in shares of the picture.
function spotsOf(mask) {
  const [height, width] = mask.shape;
  const ends = new Map();
  pixelsOf(mask.labels, mask.shape).forEach((label, at) => {
    const [row, column] = [Math.floor(at / width), at % width];
    if (!ends.has(label)) ends.set(label, { top: row, left: column, right: column });
    const box = ends.get(label);
    box.bottom = row;
    box.left = Math.min(box.left, column);
    box.right = Math.max(box.right, column);
  });
  const spot = ({ top, left, bottom, right }) => [top / height, left / width, (bottom + 1 - top) / height, (right + 1 - left) / width];
  return Object.fromEntries([...ends].map(([label, box]) => [label, spot(box)]));
}
