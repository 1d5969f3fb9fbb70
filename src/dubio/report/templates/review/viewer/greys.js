// Window and level, and the channel that they are for.

// Level and window, in Hounsfield units.
const CT_WINDOWS = { "Soft tissue": [40, 400], Lung: [-600, 1500], Bone: [400, 1800], Brain: [40, 80], Liver: [60, 160] };
// The share of pixels at each end that a fitted grey scale leaves out.
const CLIPPED = 0.002;

const greys = {
  channel() {
    const { windows, colourWindow, isColoured } = sight.image;
    const isThere = look.channel === "colour" ? colourWindow : windows[look.channel];
    return isThere ? look.channel : isColoured ? "colour" : 0;
  },

  channels() {
    if (!sight.image) return [];
    return this.channel() === "colour" ? [0, 1, 2] : [this.channel()];
  },

  usual() {
    return sight.image.windows[this.channel()] ?? sight.image.colourWindow;
  },

  isOwn() {
    return look.window?.units === sight.image.units;
  },

  // The values drawn as black and white. An MR image's values mean nothing in the next case, so a window with no
  // units is kept in shares of the usual one.
  ends() {
    const [low, high] = this.usual();
    if (!this.isOwn()) return [low, high];
    return look.window.units ? look.window.ends : look.window.ends.map((share) => low + share * (high - low));
  },

  set(level, width) {
    if (!Number.isFinite(level) || !Number.isFinite(width) || width <= 0) return;
    const [{ units }, [low, high]] = [sight.image, this.usual()];
    const ends = [level - width / 2, level + width / 2];
    look.window = { units, ends: units ? ends : ends.map((end) => (end - low) / (high - low)) };
  },

  levelAndWidth() {
    const [low, high] = this.ends();
    return [(low + high) / 2, high - low];
  },

  // By so many pixels of the screen. Down is darker, and right is flatter.
  drag(right, down) {
    if (!sight.image) return;
    const [[level, width], [low, high]] = [this.levelAndWidth(), this.usual()];
    this.set(level + (down * width) / 300, clamp(width * Math.exp(right / 200), (high - low) / 1e4, (high - low) * 100));
  },

  fitOrReset(pane) {
    if (!sight.image || !pane.tile) return;
    if (this.isOwn()) return void (look.window = null);
    const [rows, columns] = pane.offsets(4).map((offsets) => [...offsets].filter((offset) => offset >= 0));
    const seen = pane.tile.image.flatMap((values) => rows.flatMap((row) => columns.map((column) => values[row + column])));
    const sorted = Float64Array.from(seen.filter(Number.isFinite)).sort();
    const [low, high] = [CLIPPED, 1 - CLIPPED].map((share) => sorted[Math.floor(share * sorted.length)]);
    this.set((low + high) / 2, high - low);
  },

  fillMenus() {
    const { image } = sight;
    byId("viewer-greys").hidden = !image;
    if (!image) return;
    const option = (value, text) => element("option", { value }, text);
    const channels = image.windows.map((_, channel) => option(channel, `Channel ${channel}`));
    fill(byId("viewer-channel"), image.colourWindow && option("colour", "Colour"), ...channels);
    byId("viewer-channel").hidden = channels.length < 2;
    fill(byId("viewer-preset"), option("", "CT window"), ...Object.keys(CT_WINDOWS).map((name) => option(name, name)));
    byId("viewer-preset").hidden = image.units !== "HU";
  },

  show() {
    if (!sight.image) return;
    const [level, width] = this.levelAndWidth();
    const digits = clamp(3 - Math.floor(Math.log10(width)), 0, 20);
    for (const [id, value] of Object.entries({ "viewer-level": level, "viewer-width": width })) {
      if (document.activeElement !== byId(id)) byId(id).value = Number(value.toFixed(digits));
    }
    byId("viewer-channel").value = this.channel();
    byId("viewer-preset").value = Object.keys(CT_WINDOWS).find((name) => CT_WINDOWS[name].join() === [level, width].join()) ?? "";
    byId("viewer-brighten").firstChild.textContent = this.isOwn() ? "Reset" : "Auto";
  },

  connect() {
    const onChange = (id, event, change) =>
      byId(id).addEventListener(event, ({ target }) => {
        if (sight?.image) change(target.value);
        if (target.matches("select")) keyboard.toList();
        stage.draw();
      });
    onChange("viewer-channel", "change", (value) => (look.channel = value === "colour" ? value : Number(value)));
    onChange("viewer-preset", "change", (name) => (name ? this.set(...CT_WINDOWS[name]) : (look.window = null)));
    onChange("viewer-level", "input", (value) => this.set(parseFloat(value), this.levelAndWidth()[1]));
    onChange("viewer-width", "input", (value) => this.set(this.levelAndWidth()[0], parseFloat(value)));
    for (const id of ["viewer-level", "viewer-width"]) onChange(id, "blur", () => {});
  },
};
