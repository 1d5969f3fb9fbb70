// A classifier's case beside the nearest reference images. They are in the page, or come from the server.

const viewing = { smooth: false, brighten: false, enlarge: false };

const photos = {
  references: new Map(data.classifier.pictures),
  // The server's last answer, with the case that it is about.
  fetched: null,
  isFetching: false,

  // The case's picture, those of the reference by name, and what to say of any that are missing.
  of(index) {
    if (!server) return { picture: pictures.get(cases.name[index]), references: this.references, whyAbsent: data.whyNoPicture };
    if (this.fetched?.index === index) return this.fetched;
    this.fetch(index);
    return { references: new Map(), isPending: true };
  },

  // One request at a time, so that a held key leaves the server no queue.
  async fetch(index) {
    if (this.isFetching) return;
    this.isFetching = true;
    try {
      const answer = await (await server.ask(`images/${index}`)).json();
      this.fetched = { ...answer, index, references: new Map(answer.references) };
    } catch (error) {
      this.fetched = { index, references: new Map(), whyAbsent: error.message };
    }
    this.isFetching = false;
    if (list.selected !== null) this.show(list.selected);
  },

  show(index) {
    const { picture, references, whyAbsent, isPending } = this.of(index);
    const nearest = (cases.classifier.nearest?.[index] ?? []).map((place) => this.reference(place, references));
    const isDrawn = Boolean(picture?.image);
    byId("classified").setAttribute("aria-busy", Boolean(isPending));
    fill(byId("photo-frame"), isDrawn && this.image(picture, "The case's image", viewing.brighten));
    // While the next image is on its way all keeps its room, so that nothing jumps.
    if (!isPending) this.layOut(picture, whyAbsent, nearest);
    byId("no-picture").hidden = !byId("no-picture").textContent;

    const hasFrames = isPending ? !byId("photo").hidden : nearest.some((each) => each.picture?.image);
    byId("nearest").hidden = Boolean(cases.invalid[index]);
    fill(byId("nearest-list"), ...nearest.map((each) => this.neighbour(each, hasFrames)));
    const lacksImages = isDrawn && nearest.length && !hasFrames;
    byId("no-nearest").textContent = data.classifier.remark || (lacksImages ? "To see their images, --images must hold the reference's too." : "");
    for (const [name, on] of Object.entries(viewing)) byId(name).setAttribute("aria-pressed", on);
  },

  layOut(picture, whyAbsent, nearest) {
    const isDrawn = Boolean(picture?.image);
    const shown = [picture, ...nearest.map((each) => each.picture)].filter((each) => each?.image);
    byId("photo").hidden = !isDrawn;
    byId("no-picture").textContent = picture?.error ? `The image cannot be shown. ${picture.error}` : isDrawn ? "" : whyAbsent;
    byId("smooth").hidden = !shown.some((each) => each.coarse);
    byId("brighten").hidden = !shown.some((each) => each.gain >= 1.15);
    byId("classified").classList.toggle("small", Boolean(picture?.coarse));
    byId("panes").classList.toggle("enlarged", viewing.enlarge && isDrawn);
  },

  image(picture, description, isBrightened) {
    const isSharp = picture.coarse && !viewing.smooth;
    const made = element("img", { src: picture.image, alt: description, class: isSharp ? "coarse" : "" });
    if (isBrightened) made.style.filter = `brightness(${picture.gain})`;
    return made;
  },

  reference(place, drawn) {
    const { name, prediction, label } = cases.classifier.references;
    return { name: name[place], prediction: decoded(prediction, place), label: decoded(label, place), picture: drawn.get(name[place]) };
  },

  neighbour({ name, prediction, label, picture }, hasFrame) {
    const content = picture?.image ? this.image(picture, `Reference image ${name}`, viewing.brighten) : picture?.error && "No image";
    return element(
      "li",
      {},
      hasFrame && element("div", { class: "frame", title: picture?.error ?? name }, content),
      label && element("strong", { title: `Labelled ${label}` }, classCalled(label)),
      prediction && prediction !== label && element("span", { title: `Predicted ${prediction}` }, "predicted ", element(label ? "span" : "strong", {}, prediction)),
      element("span", { class: "muted name", title: name }, name),
    );
  },

  ofSuspect(picture, isBrightened) {
    return element("div", { class: "frame" }, this.image(picture, "The suspect's image", isBrightened));
  },
};

function toggle(name) {
  viewing[name] = !viewing[name];
  list.moveTo(list.position());
}
