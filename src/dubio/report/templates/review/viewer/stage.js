// The panes together: which is large, how much room they get, and where they look.

// In CSS pixels: the least height of the pictures, and the room that is left under them for the first objects.
const [LEAST_HEIGHT, OBJECTS_ROOM] = [300, 76];

const stage = {
  panes: [],
  main: null,
  frame: 0,

  clear() {
    [this.panes, this.main] = [[], null];
    fill(byId("viewer-panes"));
    byId("viewer-panes").classList.remove("volume");
  },

  open() {
    this.panes = sight.planes.map((plane) => new Pane(plane));
    for (const pane of this.panes) connectGestures(pane);
    fill(byId("viewer-panes"), ...this.panes.map((pane) => pane.box));
    byId("viewer-panes").classList.toggle("volume", sight.isVolume);
  },

  enlarge(pane) {
    this.main = pane;
    for (const each of this.panes) each.box.classList.toggle("main", each === pane);
    pane.box.append(readout.box);
    this.layOut();
  },

  nextPlane() {
    this.enlarge(this.panes[(this.panes.indexOf(this.main) + 1) % this.panes.length]);
  },

  layOut() {
    if (!this.main) return;
    byId("viewer-stage").style.height = `${Math.round(this.height())}px`;
    for (const pane of this.panes) pane.measure();
    this.draw();
  },

  // As much as the window leaves, so that the pictures and their controls need no scrolling.
  height() {
    const [whole, own, body] = ["case", "viewer-stage", "viewer-body"].map((id) => byId(id).getBoundingClientRect());
    const scrollsAlone = getComputedStyle(byId("case")).overflowY === "auto";
    const above = own.top - whole.top + byId("case").scrollTop;
    const below = body.bottom - own.bottom + (byId("viewer-objects").hidden ? 6 : OBJECTS_ROOM);
    const room = scrollsAlone ? Math.max(whole.height - above - below, LEAST_HEIGHT) : 0.62 * innerHeight;
    if (sight.isVolume) return Math.min(room, 1.4 * own.width);
    const [tall, wide] = sight.shape.map((side, axis) => side * sight.spacing[axis]);
    return Math.min(room, Math.max((own.width * tall) / wide, 0.8 * LEAST_HEIGHT));
  },

  // Requests go out at once, and all that changed before the next frame is painted together.
  draw() {
    if (!this.main) return;
    for (const pane of new Set([this.main, ...this.panes])) pane.fetch();
    bookmark.saveSoon();
    this.sayBusy(true);
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (!this.main) return;
      for (const pane of this.panes) pane.paint();
      if (this.main.tile) byId("viewer-waiting").textContent = "";
      for (const part of [tools, greys, bar, readout]) part.show();
      this.sayBusy(legend.isAsking || this.panes.some((pane) => pane.isFetching));
    });
  },

  // Whether the pictures lag behind what the reader has asked for.
  sayBusy(isBusy) {
    byId("viewer-stage").setAttribute("aria-busy", isBusy);
  },

  goTo(place, isClose = look.close) {
    sight.place = place;
    sight.point = [...place.point];
    fill(byId("viewer-place"), place.subject && element("strong", {}, `${place.subject}. `), place.words);
    this.enlarge(this.panes.find((pane) => pane.plane.across === place.axis));
    this.frameAll(isClose);
  },

  frameAll(isClose) {
    // Once the reader has moved the crosshair out of the box, a close-up is of the crosshair.
    const { place, point } = sight;
    const inPlane = this.main.axes.every((axis) => place.box[axis][0] <= point[axis] && point[axis] < place.box[axis][1]);
    const around = (at, axis) => (inPlane && axis !== this.main.plane.across ? place.box[axis] : [at, at + 1]);
    for (const pane of this.panes) {
      if (isClose) pane.closeOn(point.map(around));
      else pane.zoomTo(1);
    }
    this.draw();
  },

  toggleCloseUp() {
    look.close = this.main.zoom === 1;
    this.frameAll(look.close);
  },

  zoomBy(factor) {
    this.main.zoomTo(this.main.zoom * factor);
    this.draw();
  },

  moveTo(point) {
    sight.point = point.map((at, axis) => clamp(at, 0, sight.shape[axis] - 1));
    for (const pane of this.panes) pane.follow(sight.point);
    this.draw();
  },

  step(by, { across } = this.main.plane) {
    if (sight.isVolume) this.moveTo(sight.point.map((at, axis) => (axis === across ? at + by : at)));
  },
};
