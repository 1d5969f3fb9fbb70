// What lies under the pointer or, with none, at the crosshair.

const readout = {
  box: element("span", { id: "viewer-readout" }),
  pane: null,
  pointer: null,
  // It covers part of the picture, so it tells of the crosshair only after a click or a touch.
  isPinned: false,

  clear() {
    Object.assign(this, { pane: null, pointer: null, isPinned: false });
    fill(this.box);
  },

  follow(pane, pointer) {
    if (!stage.main) return;
    Object.assign(this, { pane, pointer });
    this.show();
  },

  show() {
    const pane = this.pane ?? stage.main;
    const point = this.pane ? pane.pointAt(this.pointer) : this.isPinned && sight.point;
    this.box.textContent = point && pane.tile ? this.words(pane.tile, point) : "";
  },

  // A tile that leaves pixels out tells of the one that it has, so that place and values belong together.
  words(tile, point) {
    const offsets = point.map((at, axis) => tile.offsetOf(axis, at));
    if (offsets.includes(-1)) return "";
    const offset = offsets.reduce((sum, each) => sum + each);
    const held = tile.ranges.map(([start, , step], axis) => start + (step * offsets[axis]) / tile.strides[axis]);
    const value = (number) => (Number.isInteger(number) ? number : Number(number.toPrecision(5)));
    const classIn = (labels, numbers) => sight.nameOf(labels[offset]) + (numbers?.[offset] && labels[offset] !== sight.ignore ? `, object ${numbers[offset]}` : "");
    const isLeftOut = tile.gaps?.[offset] || (tile.labels && tile.labels[offset] === sight.ignore);
    const measured = [
      held.map((at, axis) => `${sight.axisName(axis)} ${sight.inTables(axis, at)}`).join(", "),
      tile.image.length && `image ${tile.image.map((values) => value(values[offset])).join(", ")}`,
      tile.gaps?.[offset] && "no data",
      tile.uncertainty && !isLeftOut && `uncertainty ${(tile.uncertainty[offset] / 255).toFixed(2)}`,
    ];
    const named = [tile.labels && `predicted: ${classIn(tile.labels, tile.objects)}`, tile.truth && `truth: ${classIn(tile.truth, tile.true_objects)}`];
    return [measured, named].map((parts) => parts.filter(Boolean).join(" · ")).filter(Boolean).join("\n");
  },
};
