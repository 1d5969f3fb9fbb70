// The served page's pictures: opens the selected case, and says what is wrong with its files. The rest of the page
// calls only `connect`, `show`, `pictureOf`, `takesKey`, `connectStructure`, `goToObject`, `saved` and `restore`.

const viewer = {
  index: null,
  // Whether the case needs nothing more of the server, which may then prepare the next.
  isSettled: false,
  // Where the reader was before a reload.
  resumed: null,

  connect() {
    for (const part of [tools, greys, bar, cells]) part.connect();
    byId("viewer-again").onclick = () => this.open(this.index, { afresh: 1 });
    addEventListener("wheel", noteWheel, { passive: true });
    // Files are moved and changed in other windows.
    addEventListener("focus", () => sight && this.isSettled && this.check(line.controller.signal));
    addEventListener("resize", () => stage.layOut());
    new ResizeObserver(() => requestAnimationFrame(() => stage.layOut())).observe(byId("panes"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => stage.draw());
  },

  // Called whenever the selected case is drawn, also if it is the same one.
  show(index) {
    byId("panes").classList.toggle("enlarged", viewing.enlarge);
    if (index !== this.index) this.open(index);
    else stage.layOut();
    tools.show();
    this.prepareNext();
  },

  // Nothing of the last case stays, not even while this one is read.
  clear() {
    sight = null;
    stage.clear();
    readout.clear();
    for (const id of ["viewer-place", "viewer-classes", "viewer-notes", "viewer-bar-title"]) fill(byId(id));
    bar.canvas.width = 0;
  },

  async open(index, query = {}) {
    Object.assign(this, { index, isSettled: Boolean(cases.invalid[index]) });
    this.clear();
    this.warn([]);
    stage.sayBusy(!cases.invalid[index]);
    cells.clear(index);
    byId("viewer-body").hidden = Boolean(cases.invalid[index]);
    byId("viewer-waiting").textContent = "Reading the files …";
    const signal = await line.turnTo(index);
    if (signal.aborted || cases.invalid[index]) return;
    try {
      const listed = data.objects.length && cells.turnTo({});
      const [told] = await Promise.all([line.json(index, "", query, signal), listed]);
      signal.throwIfAborted();
      this.begin(newSight(index, told));
    } catch (error) {
      return signal.aborted || this.fail(error);
    }
    await this.check(signal);
  },

  begin(seen) {
    sight = seen;
    stage.open();
    tools.fit();
    greys.fillMenus();
    legend.fill();
    this.remark(seen);
    legend.adopt(seen.place);
    stage.goTo(seen.place);
    const resumed = this.resumed;
    this.resumed = null;
    if (cells.awaited !== null) cells.goTo(cells.awaited);
    else if (resumed?.stamp === seen.stamp) this.resume(resumed);
  },

  // The pictures come before the server has held the files against the review.
  async check(signal) {
    const asked = sight;
    try {
      const checked = await line.json(asked.index, "/check", {}, signal);
      if (sight !== asked) return;
      if (checked.stamp !== asked.stamp) return this.open(asked.index);
      Object.assign(sight, checked);
      this.remark(sight);
      stage.layOut();
      this.settle();
    } catch (error) {
      if (sight === asked) this.fail(error);
    }
  },

  remark({ index, warnings, notes, classes, shape, predictedShape }) {
    this.warn(warnings);
    const finer = shape.join() !== predictedShape.join() && "The image or the truth is finer than the prediction, in whose pixels all places are given.";
    fill(byId("viewer-notes"), [...notes, finer].filter(Boolean).join(" "));
    structures.show(index);
    showClasses(classes);
  },

  warn(sentences) {
    byId("viewer-warnings").hidden = !sentences.length;
    fill(byId("viewer-warned"), ...sentences.map((each) => element("p", {}, each)));
  },

  fail(error) {
    this.clear();
    byId("viewer-body").hidden = byId("viewer-objects").hidden = true;
    this.warn([`No pictures. ${error.message}`]);
    stage.sayBusy(false);
    structures.show(this.index);
    this.settle();
  },

  settle() {
    this.isSettled = true;
    this.prepareNext();
  },

  prepareNext() {
    if (!this.isSettled) return;
    const position = list.shown.indexOf(this.index);
    line.prepare(list.shown.find((index, place) => place > position && !cases.invalid[index]) ?? null);
  },

  // The case's `colours` by label and its `classes`, as in a picture of the single file. Null until they have come.
  pictureOf(index) {
    if (sight?.index !== index) return null;
    const colours = Object.entries(sight.labelOf).map(([label, own]) => [label, sight.colourOf(own)]);
    return { colours: Object.fromEntries(colours), classes: sight.classes };
  },

  takesKey(event) {
    return tools.takesKey(event);
  },

  connectStructure(row, label) {
    legend.connectRow(row, label);
  },

  // `rank` is that in objects.csv. Its case has just been selected.
  goToObject(rank) {
    cells.goTo(rank);
  },

  saved() {
    if (!stage.main) return { look, place: this.resumed };
    const { stamp, point, chosen } = sight;
    const panes = stage.panes.map(({ zoom, centre }) => ({ zoom, centre }));
    return { look, place: { stamp, point, chosen, panes, main: stage.panes.indexOf(stage.main) } };
  },

  restore(saved) {
    Object.assign(look, saved?.look);
    this.resumed = saved?.place;
  },

  async resume({ point, chosen, panes, main }) {
    const asked = sight;
    if (chosen !== sight.chosen) await legend.choose(chosen);
    if (sight !== asked) return;
    sight.point = point;
    stage.panes.forEach((pane, place) => Object.assign(pane, panes[place]));
    stage.enlarge(stage.panes[main]);
  },
};
