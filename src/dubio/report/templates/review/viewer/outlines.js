// Draws the masks' outlines at the screen's own resolution, so that they stay thin at any zoom.

// Opacities of 255. With no image to hide, a class is filled more strongly.
const [FAINT_FILL, STRONG_FILL, FADED_LINE, DARK_GAP] = [20, 70, 200, 140];
// In CSS pixels.
const [PREDICTED_WIDTH, TRUE_WIDTH, DASH] = [1.7, 1.3, 4];
const outlineCanvas = document.createElement("canvas");

// The prediction has solid lines and a faint fill. The truth has paler dashes on top, whose gaps are dark, to
// show on a bright image, unless the prediction's line runs there.
function drawOutlines(pane, context) {
  const { tile, canvas, ratio } = pane;
  const [showsPrediction, showsTruth] = [look.prediction && tile.labels, look.truth && tile.truth];
  if (look.bare || !(showsPrediction || showsTruth)) return;
  if (pane.sheet?.width !== canvas.width || pane.sheet.height !== canvas.height) pane.sheet = new ImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(pane.sheet.data.buffer).fill(0);
  const offsets = pane.offsets();
  const [width, trueWidth] = [PREDICTED_WIDTH, TRUE_WIDTH].map((each) => Math.max(1, Math.round(each * ratio)));
  if (showsPrediction) outline(pixels, offsets, tile.labels, tile.objects, (label, number) => predictedPen(label, number, width), 0);
  if (showsTruth) outline(pixels, offsets, tile.truth, tile.true_objects, (label) => truePen(label, trueWidth), Math.round(DASH * ratio));
  Object.assign(outlineCanvas, { width: canvas.width, height: canvas.height }).getContext("2d").putImageData(pane.sheet, 0, 0);
  context.drawImage(outlineCanvas, 0, 0);
}

const isHidden = (label) => label === sight.background || label === sight.ignore || (aloneLabel() ?? label) !== label;
const partsOf = (colour) => [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));

function predictedPen(label, number, width) {
  if (isHidden(label)) return null;
  const isObject = number === sight.object?.number;
  const colour = isObject ? [255, 255, 255] : partsOf(sight.colourOf(label));
  const standsOut = isObject || (label === sight.chosen && !sight.object && !look.alone && sight.legend.length > 1);
  const fill = packed(colour, sight.image ? FAINT_FILL : STRONG_FILL);
  return { fill, line: packed(colour, standsOut || sight.chosen === null || look.alone ? 255 : FADED_LINE), width: width + (standsOut ? 1 : 0) };
}

function truePen(label, width) {
  if (isHidden(label)) return null;
  const pale = partsOf(sight.colourOf(label)).map((part) => Math.round((part + 255) / 2));
  return { fill: 0, line: packed(pale, 255), gap: packed([0, 0, 0], DARK_GAP), width };
}

// Each region's inner border. `rows` and `columns` lead from the screen into the arrays, and are -1 outside them.
function outline(pixels, [rows, columns], labels, numbers, penOf, dash) {
  const [height, width] = [rows.length, columns.length];
  const pens = new Map();
  let [label, number, pen] = [NaN, NaN, null];
  const differs = (here, row, column) => row >= 0 && column >= 0 && (labels[row + column] !== labels[here] || (numbers && numbers[row + column] !== numbers[here]));
  for (let y = 0; y < height; y++) {
    const row = rows[y];
    if (row < 0) continue;
    for (let x = 0; x < width; x++) {
      const column = columns[x];
      if (column < 0) continue;
      if (labels[row + column] !== label || (numbers && numbers[row + column] !== number)) {
        label = labels[row + column];
        number = numbers ? numbers[row + column] : NaN;
        const key = numbers ? number : label;
        if (!pens.has(key)) pens.set(key, penOf(label, number));
        pen = pens.get(key);
      }
      if (!pen) continue;
      const here = row + column;
      const far = pen.width;
      const isUpright = (x >= far && differs(here, row, columns[x - far])) || (x + far < width && differs(here, row, columns[x + far]));
      const isLine = isUpright || (y >= far && differs(here, rows[y - far], column)) || (y + far < height && differs(here, rows[y + far], column));
      // A dash is counted along its own edge, whichever way that runs.
      if (isLine && (!dash || ((isUpright ? y : x) / dash) % 2 < 1.1)) pixels[y * width + x] = pen.line;
      else if (isLine && pixels[y * width + x] >>> 24 < FADED_LINE) pixels[y * width + x] = pen.gap;
      else if (pen.fill) pixels[y * width + x] = pen.fill;
    }
  }
}
