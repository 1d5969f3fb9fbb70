// The slices of a volume: which one is shown, their thumbnails, and the bar of doubt by slice.

const THUMBNAIL_SIDE = 64;

const strip = {
  picture: null,
  // The picture's own frames, of the slice that it opens on.
  opening: null,
  // The place, among the strip's slices, of the one that is shown.
  place: 0,
  // The ways of viewing that the thumbnails were drawn for.
  drawnFor: null,

  slices() {
    return this.picture?.strip?.slices ?? [];
  },

  // Puts the frames of the slice that is shown into `picture`, where the panels and the legend find them.
  show(picture) {
    if (picture !== this.picture) this.open(picture);
    byId("slices").hidden = !picture?.cut;
    if (!picture?.cut) return;
    const slice = this.slices()[this.place];
    if (slice) picture.frames = this.opening.map((_, which) => this.frame(slice, which));
    this.showPlace(slice?.index ?? picture.cut.index);
    this.showThumbnails();
  },

  open(picture) {
    if (this.picture) this.picture.frames = this.opening;
    Object.assign(this, { picture, opening: picture?.frames, drawnFor: null });
    this.place = this.slices().findIndex((slice) => slice.index === picture.cut.index);
  },

  // Outlines take time, so only the frame in view is made, and its outlines are drawn when a panel asks.
  frame(slice, which) {
    const [opening, stored, { strip, cut, colours }] = [this.opening[which], slice.frames[which], this.picture];
    if (which !== Number(viewing.zoom)) return opening;
    const isOpening = slice.index === cut.index;
    return {
      ...opening,
      ...stored,
      ...strip.greys[which],
      patch: isOpening ? opening.patch : null,
      boxElsewhere: !isOpening && Boolean(opening.patch),
      outline: stored.outline && (() => outlineOf(stored.outline, strip, strip.side)),
      truth: stored.truth && (() => outlineOf(stored.truth, strip, strip.side)),
      spots: stored.outline && Object.keys(colours).length > 1 ? spotsOf(stored.outline) : {},
    };
  },

  showPlace(index) {
    const { cut, profile } = this.picture;
    const last = count((cut.count - 1) * cut.step);
    const pictured = element("span", { class: "muted" }, ` · ${this.slices().length || 1} pictured`);
    fill(byId("slice-shown"), element("strong", {}, `Slice ${index * cut.step} (0–${last})`), pictured);
    byId("slice-shown").title = `Along ${cut.axis}, counted from 0`;
    byId("profile").hidden = !profile;
    if (!profile) return;
    const barOf = (slice) => Math.floor(slice / profile.joined);
    const withPicture = new Set(this.slices().map((slice) => barOf(slice.index)));
    const kindOf = (bar) => (bar === barOf(index) ? "shown" : withPicture.has(bar) ? "pictured" : "");
    fill(byId("profile"), ...profile.bars.map((height, bar) => element("i", { class: kindOf(bar), style: `height: ${percent(height)}` })));
  },

  showThumbnails() {
    const [row, slices] = [byId("thumbnails"), this.slices()];
    byId("slices").classList.toggle("single", !slices.length);
    const ways = JSON.stringify(viewing);
    const isNewCase = this.drawnFor === null;
    if (ways !== this.drawnFor) fill(row, ...slices.map((slice, place) => this.thumbnail(slice, place)));
    this.drawnFor = ways;
    if (!slices.length) return;
    [...row.children].forEach((button, place) => button.setAttribute("aria-current", place === this.place));
    byId("slice-before").setAttribute("aria-disabled", this.place === 0);
    byId("slice-after").setAttribute("aria-disabled", this.place === slices.length - 1);
    // Within a case the row scrolls only when it must, so that a thumbnail stays under the pointer that clicked it.
    const shown = row.children[this.place];
    const fromLeft = shown.offsetLeft - row.scrollLeft;
    if (isNewCase || fromLeft < 0 || fromLeft + shown.offsetWidth > row.clientWidth) {
      row.scrollLeft = shown.offsetLeft - (row.clientWidth - shown.offsetWidth) / 2;
    }
  },

  thumbnail(slice, place) {
    const [{ strip, cut }, which] = [this.picture, Number(viewing.zoom)];
    const { image, heat, outline, truth } = slice.frames[which];
    const mask = viewing.truth && heat && truth ? truth : outline;
    const aspect = Math.min(Math.max(this.opening[which].aspect, 1 / 2), 2);
    const stack = element(
      "span",
      { class: "stack", style: `--aspect: ${aspect}` },
      image ? layer(image, "", false, viewing.brighten ? strip.greys[which].gain : 1) : heat && layer(heat, ""),
      mask && layer(outlineOf(mask, { ...strip, chosen: null }, THUMBNAIL_SIDE), ""),
    );
    const number = String(slice.index * cut.step);
    const button = element("button", { "aria-label": `Slice ${number}`, tabindex: -1 }, stack, number);
    button.classList.toggle("after-gap", place > 0 && strip.slices[place - 1].index < slice.index - 1);
    button.onclick = () => this.goTo(place);
    return button;
  },

  goTo(place) {
    if (place === this.place || !this.slices()[place]) return;
    this.place = place;
    showPictures(list.selected);
  },

  // The pictured slice that is nearest to the pointer.
  onBar(event) {
    if (event.buttons !== 1 || !this.slices().length) return;
    const [{ left, width }, { bars, joined }] = [byId("profile").getBoundingClientRect(), this.picture.profile];
    const pointed = ((event.clientX - left) / width) * bars.length * joined - 0.5;
    const distances = this.slices().map((slice) => Math.abs(slice.index - pointed));
    byId("profile").setPointerCapture(event.pointerId);
    this.goTo(distances.indexOf(Math.min(...distances)));
  },
};

byId("slice-before").onclick = () => strip.goTo(strip.place - 1);
byId("slice-after").onclick = () => strip.goTo(strip.place + 1);
byId("profile").onpointerdown = byId("profile").onpointermove = (event) => strip.onBar(event);
