// Reference cases that do not belong with the rest. They have a dialog of their own, and no part in the list.

const suspects = {
  viewing: { zoom: false, brighten: false },

  connect() {
    if (!byId("suspects")) return;
    for (const name of Object.keys(this.viewing)) byId(`suspects-${name}`).onclick = () => this.toggle(name);
    byId("show-suspects").onclick = () => {
      this.draw();
      byId("suspects").showModal();
      if (server && data.suspects.some((suspect) => !this.isDrawn(suspect.picture))) this.fetchPictures();
    };
  },

  // A classifier's picture is one image, and has no frames.
  isDrawn: (picture) => Boolean(picture?.frames ?? picture?.image),

  fetchPictures() {
    server.fillSheet("suspects", (answer) => {
      const drawn = new Map(answer.pictures);
      for (const suspect of data.suspects) suspect.picture = drawn.get(suspect.name);
      this.draw();
      return data.suspects.every((suspect) => suspect.picture);
    });
  },

  toggle(name) {
    this.viewing[name] = !this.viewing[name];
    this.draw();
  },

  draw() {
    const frames = data.suspects.flatMap((suspect) => suspect.picture?.frames ?? []);
    byId("suspects-zoom").hidden = !frames.length;
    byId("suspects-brighten").hidden = ![...frames, ...data.suspects.map((suspect) => suspect.picture)].some((each) => each?.gain >= 1.15);
    for (const [name, on] of Object.entries(this.viewing)) byId(`suspects-${name}`).setAttribute("aria-pressed", on);
    fill(byId("suspect-list"), ...data.suspects.map((suspect) => this.section(suspect)));
  },

  section({ name, reason, picture }) {
    const remark = picture?.frames ? `${picture.place} ${picture.noImage}` : picture?.error && `The pictures could not be made. ${picture.error}`;
    return element(
      "section",
      {},
      element("h3", {}, name),
      element("p", {}, sentence(reason)),
      picture?.frames && this.panels(picture.frames[this.viewing.zoom ? 1 : 0]),
      picture?.image && photos.ofSuspect(picture, this.viewing.brighten),
      remark && element("p", { class: "muted" }, remark),
    );
  },

  panels(frame) {
    const image = () => frame.image && layer(frame.image, "image", frame.coarse, this.viewing.brighten ? frame.gain : 1);
    const scale = element("span", { class: "scale" }, "0", element("i", {}), "1");
    const row = element(
      "div",
      { class: "panels" },
      frame.image && panel(frame, ["Image"], image()),
      frame.outline && panel(frame, ["Predicted outline"], image(), layer(frame.outline, "Predicted outline")),
      frame.heat && panel(frame, ["Uncertainty", scale], layer(frame.heat, "uncertainty", frame.coarse)),
    );
    for (const stack of row.querySelectorAll(".stack")) stack.onclick = () => this.toggle("zoom");
    return row;
  },
};
