// What is on the screen, and the ways of looking that carry over from case to case.

const look = {
  prediction: true,
  truth: true,
  heat: true,
  opacity: 0.5,
  // Hides all three, and leaves them as they were.
  bare: false,
  alone: false,
  close: false,
  windowing: false,
  // A number, or "colour". Null for the image's usual one.
  channel: null,
  // The reader's own grey scale: see `greys`.
  window: null,
};

// Of the selected case, and null until the server has described it. Each case gets a new object, so an answer
// that comes late is known by the one that it was asked for.
let sight = null;

function newSight(index, told) {
  const layers = new Set(told.layers.map(([name]) => name));
  const entries = new Map(told.legend.map((entry) => [entry.label, entry]));
  return {
    index,
    ...told,
    isVolume: told.shape.length === 3,
    has: (layer) => layers.has(layer),
    // The crosshair, in indices of the finest grid.
    point: [...told.place.point],
    // The label of the chosen structure and its sums by slice, and the chosen object.
    chosen: null,
    profiles: null,
    object: null,
    nameOf(label) {
      if (label === told.ignore) return "left out";
      return entries.get(label)?.name ?? (label === told.background ? "background" : `class ${label}`);
    },
    colourOf: (label) => entries.get(label)?.colour ?? told.palette.at((label - 1) % told.palette.length),
    axisName: (axis) => "zyx".slice(-told.shape.length)[axis],
    // The tables count in the prediction's grid, which an image or a truth may divide.
    inTables: (axis, at) => Math.floor(((at + 0.5) * told.predictedShape[axis]) / told.shape[axis]),
  };
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const press = (id, isOn) => byId(id).setAttribute("aria-pressed", isOn);
const aloneLabel = () => (look.alone ? sight.chosen : null);

// Scrolls only the list, since scrollIntoView would also move the pictures out of sight.
function keepInSight(item) {
  if (!item) return;
  const box = item.offsetParent;
  if (box) box.scrollTop = clamp(box.scrollTop, item.offsetTop + item.offsetHeight - box.clientHeight, item.offsetTop);
}
