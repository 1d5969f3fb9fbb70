// The bar of doubt by slice, across the large plane, for the chosen structure or else the whole case.

const bar = {
  canvas: byId("viewer-bar"),

  show() {
    if (!sight.isVolume) return;
    const axis = stage.main.plane.across;
    const [at, slices, name] = [sight.point[axis], sight.shape[axis], sight.axisName(axis)];
    const what = sight.profiles.of === "area" ? "Area" : "Uncertainty";
    const whose = sight.chosen === null ? "" : ` of ${sight.nameOf(sight.chosen)}`;
    const place = `${name} ${sight.inTables(axis, at)} (0–${sight.predictedShape[axis] - 1})`;
    const missed = sight.profiles.missed?.[axis] ?? [];
    byId("viewer-bar-title").textContent = `${place} · ${what}${whose} by slice${missed.length ? " · orange: missed" : ""}`;
    this.canvas.setAttribute("aria-valuemax", slices - 1);
    this.canvas.setAttribute("aria-valuenow", at);
    this.paint(sight.profiles.sums[axis], missed, (at + 0.5) / slices);
  },

  // Bars that share a column of pixels overlap, so the highest shows.
  paint(sums, missed, share) {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const context = Object.assign(this.canvas, { width, height }).getContext("2d");
    const colours = getComputedStyle(this.canvas);
    const [highest, each] = [sums.reduce((most, sum) => Math.max(most, sum), 0), width / sums.length];
    const paintBar = (slice) => {
      const [left, tall] = [Math.floor(slice * each), Math.max(2, (0.95 * height * sums[slice]) / highest)];
      if (sums[slice]) context.fillRect(left, height - tall, Math.max(1, Math.floor((slice + 1) * each) - left - (each > 5)), tall);
    };
    context.fillStyle = colours.getPropertyValue("--pale-blue");
    sums.forEach((_, slice) => paintBar(slice));
    context.fillStyle = colours.getPropertyValue("--orange");
    for (const slice of missed) context.fillRect(slice * each, 0.85 * height, Math.max(1, each), height);
    context.fillStyle = colours.getPropertyValue("--ink");
    context.fillRect(Math.round(share * width - devicePixelRatio), 0, 2 * devicePixelRatio, height);
  },

  onPointer(event) {
    if (event.buttons !== 1 || !sight) return;
    const [{ left, width }, axis] = [this.canvas.getBoundingClientRect(), stage.main.plane.across];
    this.canvas.setPointerCapture(event.pointerId);
    stage.step(Math.floor(((event.clientX - left) / width) * sight.shape[axis]) - sight.point[axis]);
  },

  connect() {
    this.canvas.onpointerdown = this.canvas.onpointermove = (event) => this.onPointer(event);
  },
};
