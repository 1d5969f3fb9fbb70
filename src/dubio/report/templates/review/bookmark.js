// Keeps the reader's place over a reload. A search can hold a case's name, so the place is kept in the tab's
// history entry, which no other page can read. Another review at the same path starts from the top.

// In milliseconds. Browsers refuse a page that rewrites its history as fast as a held key repeats.
const BOOKMARK_DELAY = 200;

const bookmark = {
  fields: ["search", "filter", "extra"],
  timer: 0,

  saveSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), BOOKMARK_DELAY);
  },

  save() {
    const values = Object.fromEntries(this.fields.map((id) => [id, byId(id).value]));
    const { selected, sortedBy, descending } = list;
    const view = { viewing, slice: strip?.place, viewer: viewer?.saved() };
    history.replaceState({ review: data.digest, values, chosen: (classes ?? structures).chosen, selected, sortedBy, descending, view }, "");
  },

  restore() {
    addEventListener("beforeunload", () => this.save());
    if (history.state?.review !== data.digest) return;
    const { values, chosen, selected, sortedBy, descending, view } = history.state;
    for (const id of this.fields) byId(id).value = values[id];
    (classes ?? structures).choose(chosen);
    Object.assign(list, { selected, sortedBy, descending });
    Object.assign(viewing, view.viewing);
    viewer?.restore(view.viewer);
    // The slice is set once the case is open.
    queueMicrotask(() => strip?.goTo(view.slice));
  },
};
