// All the objects of the case, the worst first, a page at a time.

const cells = {
  index: null,
  page: null,
  // The place of the chosen one among them all.
  position: -1,
  // The rank of one to go to as soon as the pictures have come.
  awaited: null,

  clear(index) {
    Object.assign(this, { index, page: null, position: -1, awaited: null });
    byId("viewer-objects").hidden = true;
  },

  // Whether the page has come, and is still of the selected case.
  async turnTo(query) {
    const { signal } = line.controller;
    try {
      this.page = await line.json(this.index, "/objects", query, signal);
    } catch (error) {
      if (!signal.aborted) viewer.warn([error.message]);
      return false;
    }
    const { total, start, objects } = this.page;
    const end = start + objects.length;
    byId("viewer-objects").hidden = !total;
    const part = objects.length < total ? `${count(start + 1)}–${count(end)} of ` : "";
    byId("viewer-objects-title").textContent = `${part}${count(total)} ${total === 1 ? "object" : "objects"}, worst first`;
    Object.assign(byId("viewer-page-before"), { hidden: !part, disabled: !start });
    Object.assign(byId("viewer-page-after"), { hidden: !part, disabled: end === total });
    fill(byId("viewer-object-rows"), ...objects.map((object) => this.row(object)));
    byId("viewer-object-rows").scrollTop = 0;
    this.mark();
    return true;
  },

  nameOf(object) {
    return object.number === null ? `A piece of ${object.structure}` : `Object ${object.number}`;
  },

  row(object) {
    const facts = [object.iou !== null && `IoU ${object.iou.toFixed(2)}`, `${count(object.size)} px at ${object.place}`];
    const made = element(
      "button",
      { "data-rank": object.rank, title: `Rank ${count(object.rank)} in objects.csv` },
      element("strong", {}, this.nameOf(object)),
      element("span", { class: "fault" }, object.reason),
      element("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    );
    made.onclick = () => this.goTo(object.rank);
    return made;
  },

  mark() {
    const rows = [...byId("viewer-object-rows").children];
    const chosen = rows.find((row) => row.dataset.rank === String(sight?.object?.rank));
    for (const row of rows) row.setAttribute("aria-current", row === chosen);
    keepInSight(chosen);
  },

  async goTo(rank) {
    if (!sight) return void (this.awaited = rank);
    const placeOnPage = () => this.page?.objects.findIndex((object) => object.rank === rank) ?? -1;
    if (placeOnPage() < 0 && !(await this.turnTo({ rank }))) return;
    const object = this.page.objects[placeOnPage()];
    if (!object || !sight) return;
    this.position = this.page.start + placeOnPage();
    const place = await legend.placeOf({ object: rank });
    if (!place) return;
    legend.adopt(place);
    sight.object = object;
    this.mark();
    stage.goTo({ ...place, subject: `${this.nameOf(object)}: ${object.reason}` }, true);
    byId("viewer-stage").scrollIntoView({ block: "nearest" });
  },

  async step(by) {
    const wanted = clamp(this.position + by, 0, this.page.total - 1);
    const onPage = () => this.page.objects[wanted - this.page.start];
    if (!onPage() && !(await this.turnTo({ start: wanted }))) return;
    if (onPage()) this.goTo(onPage().rank);
  },

  connect() {
    for (const [end, by] of Object.entries({ before: -1, after: 1 })) {
      byId(`viewer-object-${end}`).onclick = () => this.step(by);
      byId(`viewer-page-${end}`).onclick = () => this.turnTo({ start: this.page.start + by * this.page.pageSize });
    }
  },
};
