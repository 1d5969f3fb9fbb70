// The classes by name, and the choice of one: the pictures go to it, and the bar shows its doubt.

const legend = {
  // Counts the requests for a place, of which only the last is followed.
  turn: 0,
  isAsking: false,

  fill() {
    this.isAsking = false;
    const chips = sight.legend.map(({ label, name, colour, isPredicted }) => {
      const title = isPredicted ? name : `${name}: not predicted`;
      const swatch = element("i", { class: "swatch", style: `background: ${colour}` });
      const chip = element("button", { "data-label": label, class: isPredicted ? "" : "unpredicted", title }, swatch, name);
      chip.onclick = () => this.choose(label === sight.chosen ? null : label);
      return chip;
    });
    fill(byId("viewer-classes"), ...chips);
    byId("viewer-legend").hidden = !chips.length;
  },

  show() {
    const isChosen = (item) => item.dataset.label === String(sight?.chosen);
    for (const chip of byId("viewer-classes").children) chip.setAttribute("aria-pressed", isChosen(chip));
    for (const row of byId("structure-table").querySelectorAll("[data-label]")) row.setAttribute("aria-current", isChosen(row));
    keepInSight([...byId("viewer-classes").children].find(isChosen));
  },

  // Null if the reader has asked for another place or case meanwhile.
  async placeOf(query) {
    const [asked, turn] = [sight, ++this.turn];
    this.isAsking = true;
    stage.sayBusy(true);
    const place = await line.json(asked.index, "/place", { stamp: asked.stamp, ...query }).catch((error) => {
      if (sight === asked) viewer.warn([error.message]);
    });
    if (sight !== asked || turn !== this.turn) return null;
    this.isAsking = false;
    stage.draw();
    return place;
  },

  // With null no class is chosen, and the pictures stay where they are.
  async choose(label) {
    const place = await this.placeOf(label === null ? {} : { label });
    if (!place) return;
    this.adopt(place);
    if (label !== null) return stage.goTo(place);
    sight.place = { ...sight.place, isMarked: false };
    fill(byId("viewer-place"));
    stage.draw();
  },

  adopt(place) {
    Object.assign(sight, { chosen: place.label, profiles: place.profiles, object: null });
    this.show();
    cells.mark();
  },

  // The worst first, as in the table of structures, and then the classes that it lacks.
  inOrder() {
    const listed = structures.rowsOf(sight.index).map((row) => sight.labelOf[structures.number("label", row)]);
    const known = sight.legend.map(({ label }) => label);
    return [...new Set([...listed.filter((label) => known.includes(label)), ...known])];
  },

  step(by) {
    const labels = this.inOrder();
    const place = labels.indexOf(sight.chosen);
    if (labels.length) this.choose(labels.at(place < 0 ? Math.min(by, 0) : (place + by) % labels.length));
  },

  toggleAlone() {
    look.alone = sight.chosen === null || !look.alone;
    if (sight.chosen === null) this.step(1);
  },

  connectRow(row, label) {
    const own = sight?.labelOf[label] ?? null;
    if (own === null) return;
    Object.assign(row.dataset, { label: own });
    row.setAttribute("aria-current", own === sight.chosen);
    row.onclick = () => {
      this.choose(own);
      byId("viewer-stage").scrollIntoView({ block: "nearest" });
    };
  },
};
