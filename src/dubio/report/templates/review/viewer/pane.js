// One plane on a canvas. Places on the grid are continuous here: pixel 3 runs from 3 to 4.

// In CSS pixels: how large a pixel of the grid may get, and from what size on it is drawn as a square.
const [LARGEST_PIXEL, SQUARE_PIXEL] = [64, 3];
// A close-up is so many times as wide as its box, and at least so many pixels.
const [SURROUNDINGS, FEWEST_PIXELS] = [2.5, 40];

class Pane {
  tile = null;
  isFetching = false;
  // 1 shows the whole plane. The centre has a place along every axis, of which two count.
  zoom = 1;
  centre = sight.shape.map((side) => side / 2);

  constructor(plane) {
    this.plane = plane;
    this.axes = [plane.down, plane.right];
    this.canvas = element("canvas", { role: "img", "aria-label": `${plane.name} picture`.trim() });
    this.caption = sight.isVolume && element("button", { class: "caption", title: "Show this plane large: V" }, plane.name);
    this.coarse = element("span", { class: "coarse" });
    this.crosshair = element("span", { class: "crosshair", hidden: "" }, ...[1, 2, 3, 4].map(() => element("i", {})));
    const sides = [...(plane.letters ?? "")].map((letter, place) =>
      element("span", { class: `side ${["top", "right", "bottom", "left"][place]}` }, letter),
    );
    this.box = element("div", { class: "pane", "data-plane": plane.name }, this.canvas, this.crosshair, this.caption, this.coarse, ...sides);
  }

  measure() {
    this.ratio = Math.min(devicePixelRatio, 2);
    const [height, width] = [this.box.clientHeight, this.box.clientWidth].map((side) => Math.max(1, Math.round(side * this.ratio)));
    if (height !== this.canvas.height || width !== this.canvas.width) Object.assign(this.canvas, { height, width });
    this.fit = Math.min(...this.axes.map((axis) => this.room(axis) / (sight.shape[axis] * sight.spacing[axis])));
    this.zoomTo(this.zoom);
  }

  room(axis) {
    return axis === this.plane.down ? this.canvas.height : this.canvas.width;
  }

  // The canvas's pixels for one of the grid's.
  scale(axis) {
    return this.fit * this.zoom * sight.spacing[axis];
  }

  // The same, and negative where the index falls to the right or downwards.
  slope(axis) {
    const flips = axis === this.plane.down ? this.plane.flips_down : this.plane.flips_right;
    return flips ? -this.scale(axis) : this.scale(axis);
  }

  toCanvas(axis, place) {
    return this.room(axis) / 2 + (place - this.centre[axis]) * this.slope(axis);
  }

  toGrid(axis, pixel) {
    return this.centre[axis] + (pixel - this.room(axis) / 2) / this.slope(axis);
  }

  visible(axis) {
    const half = this.room(axis) / 2 / this.scale(axis);
    return [Math.max(0, this.centre[axis] - half), Math.min(sight.shape[axis], this.centre[axis] + half)];
  }

  // Where a pointer is on the canvas: down, and to the right.
  under({ clientX, clientY }) {
    const { top, left, height, width } = this.canvas.getBoundingClientRect();
    return [((clientY - top) / height) * this.canvas.height, ((clientX - left) / width) * this.canvas.width];
  }

  // The indices of the pixel under a pointer, or null beside the picture.
  pointAt(pointer) {
    const point = [...sight.point];
    this.under(pointer).forEach((pixel, which) => (point[this.axes[which]] = Math.floor(this.toGrid(this.axes[which], pixel))));
    return point.every((at, axis) => at >= 0 && at < sight.shape[axis]) ? point : null;
  }

  // For every so many rows and columns of the canvas, how far they lead into the tile's arrays.
  offsets(every = 1) {
    return this.axes.map((axis) =>
      Int32Array.from({ length: Math.ceil(this.room(axis) / every) }, (_, pixel) => this.tile.offsetOf(axis, this.toGrid(axis, every * pixel + 0.5))),
    );
  }

  // What lies under the pointer, if there is one, stays there.
  zoomTo(zoom, pointer = null) {
    const pixels = pointer ? this.under(pointer) : this.axes.map((axis) => this.room(axis) / 2);
    const places = this.axes.map((axis, which) => this.toGrid(axis, pixels[which]));
    const finest = this.fit * Math.min(...this.axes.map((axis) => sight.spacing[axis]));
    this.zoom = clamp(zoom, 1, Math.max(2, (LARGEST_PIXEL * this.ratio) / finest));
    this.axes.forEach((axis, which) => this.centreOn(axis, this.centre[axis] + places[which] - this.toGrid(axis, pixels[which])));
  }

  centreOn(axis, place) {
    const half = Math.min(this.room(axis) / this.scale(axis), sight.shape[axis]) / 2;
    this.centre[axis] = clamp(place, half, sight.shape[axis] - half);
  }

  pan(right, down) {
    [down, right].forEach((by, which) => this.centreOn(this.axes[which], this.centre[this.axes[which]] - (by * this.ratio) / this.slope(this.axes[which])));
  }

  closeOn(box) {
    const longest = Math.max(...box.map(([start, stop], axis) => (stop - start) * sight.spacing[axis]));
    const least = FEWEST_PIXELS * Math.min(...sight.spacing.map((step, axis) => (step * sight.shape[axis]) / sight.predictedShape[axis]));
    this.zoomTo(Math.max(1.25, Math.min(this.canvas.height, this.canvas.width) / this.fit / Math.max(SURROUNDINGS * longest, least)));
    for (const axis of this.axes) this.centreOn(axis, (box[axis][0] + box[axis][1]) / 2);
  }

  follow(point) {
    for (const axis of this.axes) {
      const [first, last] = this.visible(axis);
      if (point[axis] + 0.5 < first || point[axis] + 0.5 > last) this.centreOn(axis, point[axis] + 0.5);
    }
  }

  // One request at a time. Slices that were passed meanwhile are never asked for.
  async fetch() {
    const ranges = this.isFetching ? null : wantedRanges(this);
    if (!ranges) return;
    const asked = sight;
    this.isFetching = true;
    try {
      this.tile = await fetchTile(this.plane, ranges);
    } catch (error) {
      if (sight === asked) viewer.fail(error);
    }
    this.isFetching = false;
    // This also asks for the slice that the reader has reached meanwhile.
    if (sight === asked) stage.draw();
  }

  paint() {
    const { canvas, tile, plane } = this;
    if (!tile) return;
    const { box, isMarked } = sight.place;
    const isBoxed = isMarked && (!sight.isVolume || (plane.across === sight.place.axis && box[plane.across][0] <= tile.slice && tile.slice < box[plane.across][1]));
    this.placeCrosshair();
    const key = JSON.stringify([tile.ranges, tile.channels, canvas.width, canvas.height, this.zoom, this.centre, look, sight.chosen, sight.object, box, isBoxed]);
    if (key === this.painted) return;
    this.painted = key;
    const context = canvas.getContext("2d", { alpha: false });
    context.fillRect(0, 0, canvas.width, canvas.height);
    this.paintShades(context);
    drawOutlines(this, context);
    if (isBoxed && !look.bare) this.paintBox(context, box);
    // The caption tells of the tile that is drawn, which may lag behind the slice that is wanted.
    if (this.caption) this.caption.textContent = `${plane.name}${plane.letters ? "" : ","} ${sight.axisName(plane.across)} ${sight.inTables(plane.across, tile.slice)}`;
    const step = Math.max(...tile.ranges.map(([, , each]) => each));
    this.coarse.textContent = step > 1 ? `1 pixel in ${step}; zoom in for all` : "";
    this.box.classList.toggle("zoomed", this.zoom > 1);
    Object.assign(this.box.dataset, { row: sight.index, slice: tile.slice ?? "", step });
  }

  paintShades(context) {
    const { down, right } = this.plane;
    const [[top, , rowStep], [left, , columnStep]] = [this.tile.ranges[down], this.tile.ranges[right]];
    context.save();
    context.imageSmoothingEnabled = Math.min(this.scale(down), this.scale(right)) < SQUARE_PIXEL * this.ratio;
    context.setTransform(this.slope(right) * columnStep, 0, 0, this.slope(down) * rowStep, this.toCanvas(right, left), this.toCanvas(down, top));
    context.drawImage(shadesOf(this.tile, this.plane), 0, 0);
    context.restore();
  }

  // It stands clear of what it marks.
  paintBox(context, box) {
    const [[top, bottom], [left, right]] = this.axes.map((axis) => box[axis].map((end) => Math.round(this.toCanvas(axis, end))).sort((a, b) => a - b));
    const gap = 4.5 * this.ratio;
    for (const [colour, width] of [["#000a", 3], ["#fff", 1]]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width * this.ratio });
      context.strokeRect(left - gap, top - gap, right - left + 2 * gap, bottom - top + 2 * gap);
    }
  }

  // It lies over the canvas, so that a step in one plane need not paint the other two again.
  placeCrosshair() {
    const [y, x] = this.axes.map((axis) => Math.floor(this.toCanvas(axis, sight.point[axis] + 0.5) / this.ratio));
    this.crosshair.hidden = !sight.isVolume || look.bare;
    this.crosshair.style.translate = `${x}px ${y}px`;
  }
}
