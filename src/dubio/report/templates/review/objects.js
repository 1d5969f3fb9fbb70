// The worst objects: a sheet of close-ups that lead to their cases, and each case's own among them.

const objects = {
  connect() {
    if (!byId("objects")) return;
    byId("show-objects").onclick = () => this.open();
  },

  open() {
    if (!byId("objects")) return;
    if (!byId("sheet").children.length) this.draw();
    byId("objects").showModal();
    if (server && data.objects.some((object) => !object.frame)) this.fetchCloseUps();
  },

  draw() {
    byId("objects-truth").hidden = !data.objects.some((object) => object.frame?.truth);
    fill(byId("sheet"), ...data.objects.map((object) => this.leadingTile(object)));
  },

  fetchCloseUps() {
    server.fillSheet("objects", ({ frames }) => {
      for (const object of data.objects) object.frame = frames[object.rank];
      this.draw();
      return data.objects.every((object) => object.frame);
    });
  },

  leadingTile(object) {
    const index = cases.name.indexOf(object.case);
    const tile = element("button", { class: "tile" }, ...this.content(object, `${count(object.rank)}. ${object.case}`));
    tile.disabled = index < 0;
    tile.onclick = () => {
      byId("objects").close();
      list.reveal(index);
      viewer?.goToObject(object.rank);
      byId("case").focus({ preventScroll: true });
      byId("name").scrollIntoView({ block: "nearest" });
    };
    return tile;
  },

  showOwn(index) {
    const own = viewer ? [] : data.objects.filter((object) => object.case === cases.name[index]);
    byId("own-objects").hidden = !own.length;
    fill(byId("own-sheet"), ...own.map((object) => element("div", { class: "tile" }, ...this.content(object))));
  },

  content(object, heading) {
    const name = object.number === null ? `A piece of ${object.structure}` : `Object ${object.number}`;
    const facts = [name, object.iou !== null && `IoU ${object.iou.toFixed(2)}`];
    const slice = object.frame?.slice;
    const elsewhere = slice && !object.place.split(", ").includes(slice) && `, shown at ${slice}`;
    return [
      object.frame && this.closeUps(object.frame),
      heading && element("strong", {}, heading),
      element("span", {}, object.reason),
      element("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
      element("span", { class: "muted" }, `${count(object.size)} px at ${object.place}`, elsewhere),
    ];
  },

  closeUps(frame) {
    const stack = (outline, description) =>
      element("span", { class: "stack" }, frame.image && layer(frame.image, "image", true, frame.gain), layer(outline, description));
    const aspect = Math.min(Math.max(frame.aspect, 1 / 2), 4);
    return element(
      "span",
      { class: "close-ups", style: `--aspect: ${aspect}` },
      stack(frame.outline, "The object among its neighbours"),
      frame.truth && stack(frame.truth, "True outline"),
    );
  },
};
