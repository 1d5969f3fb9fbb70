// Where a served page keeps its marks. They wait in the browser's storage until the server has them on its disk.

const markKeeper = {
  prefix: "dubio-unsent-marks:",
  // In milliseconds.
  pause: 2000,
  patience: 30000,
  // In characters, well within the server's limit.
  parcelSize: 300000,
  // By storage item: the marks that wait, and whether the browser could store them.
  parcels: new Map(),
  waiting: new Set(),
  // All that the server's file has held, in case it is lost or replaced while this page is open.
  stored: new Map(),
  // One port serves many folders in turn. This tells them apart, once the server has answered.
  folder: null,
  place: "",
  problem: "",
  isBusy: false,
  timer: 0,
  bookmarked: history.state?.selected ?? null,

  connect() {
    // The page of a later start has sent what this one could not.
    addEventListener("storage", ({ key, newValue }) => {
      if (newValue !== null || !this.parcels.has(key)) return;
      this.forget(key);
      markBar.showSoon();
    });
    this.exchange();
  },

  save(given) {
    for (const parcel of this.inParcels(given, (mark) => markKey(mark).length)) {
      const item = `${this.prefix}${this.folder ?? data.served}:${randomHex(8)}`;
      this.hold(item, parcel, markStorage.set(item, parcel.map(markRow)));
    }
    if (given.length) this.exchange();
  },

  inParcels(things, sizeOf) {
    const parcels = [];
    let size = Infinity;
    for (const thing of things) {
      size += sizeOf(thing);
      if (size > this.parcelSize) {
        parcels.push([]);
        size = sizeOf(thing);
      }
      parcels.at(-1).push(thing);
    }
    return parcels;
  },

  hold(item, held, isKept) {
    const keys = marks.add(held).map(markKey);
    this.parcels.set(item, { rows: held.map(markRow), keys, isKept });
    for (const key of keys) this.waiting.add(key);
  },

  forget(item) {
    for (const key of this.parcels.get(item)?.keys ?? []) this.waiting.delete(key);
    this.parcels.delete(item);
    markStorage.set(item, null);
  },

  // What a page on this folder left unsent, before a reload or in another tab.
  takeUnsent() {
    const isOurs = (item) => [this.folder, data.served].some((each) => item.startsWith(`${this.prefix}${each}:`));
    const left = markStorage.keys().filter((item) => isOurs(item) && !this.parcels.has(item));
    for (const item of left) this.hold(item, (markStorage.get(item) ?? []).map(markFrom), true);
  },

  async exchange() {
    if (this.isBusy) return;
    clearTimeout(this.timer);
    this.isBusy = true;
    const state = () => [marks.keys.size, this.parcels.size, this.problem, this.place].join();
    const [before, isFirst] = [state(), !this.place];
    try {
      if (this.folder) await this.send();
      await this.receive();
      this.problem = "";
    } catch (error) {
      this.problem = error.name === "TimeoutError" ? "The server does not answer." : error.message;
    }
    this.takeUnsent();
    this.isBusy = false;
    this.timer = setTimeout(() => this.exchange(), this.parcels.size && !this.problem ? 0 : this.pause);
    if (state() !== before) markBar.show();
    if (isFirst && this.place && marks.keys.size) this.restorePlace();
  },

  // The filter that a reload brought back was applied before there were marks.
  restorePlace() {
    list.selected ??= this.bookmarked;
    list.refresh();
  },

  async send() {
    for (const parcels of this.inParcels([...this.parcels], ([, { rows }]) => JSON.stringify(rows).length)) {
      const json = parcels.flatMap(([, { rows }]) => rows);
      const answer = await server.ask("marks", { json, signal: AbortSignal.timeout(this.patience) });
      // Whatever else may answer on this port has stored nothing.
      if ((await answer.json()).saved !== json.length) throw new Error("The server did not confirm them.");
      for (const row of json) this.stored.set(JSON.stringify(row), row);
      for (const [item] of parcels) this.forget(item);
    }
  },

  async receive() {
    const answer = await server.ask(`marks?after=${this.place}`, { signal: AbortSignal.timeout(this.patience) });
    const { folder, problem, marks: rows, given, place, isWhole } = await answer.json();
    this.folder = folder;
    if (problem) throw new Error(problem);
    const arrived = new Map(rows.map((row) => [JSON.stringify(row), row]));
    const lost = isWhole ? [...this.stored].filter(([key]) => !arrived.has(key)) : [];
    for (const [key, row] of arrived) this.stored.set(key, row);
    this.place = place;
    marks.add([...given, ...rows].map(markFrom));
    // The file then holds all that the page shows, also the marks that the review was given.
    const unstored = given.filter((row) => !arrived.has(JSON.stringify(row)));
    this.save([...lost.map(([, row]) => row), ...unstored].map(markFrom));
    if (rows.length) marking.signAnew();
  },

  isUnsaved(mark) {
    return this.waiting.size > 0 && this.waiting.has(markKey(mark));
  },

  state() {
    const isAtRisk = this.parcels.size > 0;
    if (!this.problem) return { words: isAtRisk ? "Saving…" : this.place ? "Saved" : "Loading…", isAtRisk };
    if (!isAtRisk) return { words: "Not up to date", warning: `Marks cannot be fetched. ${this.problem}` };
    const isKept = [...this.parcels.values()].every((parcel) => parcel.isKept);
    const fate = isKept ? "This browser keeps trying. To be safe, download the marks." : "Download the marks before you close or reload the page.";
    const changes = `${count(this.waiting.size)} ${this.waiting.size === 1 ? "change is" : "changes are"}`;
    return { words: "NOT saved", warning: `${changes} NOT saved. ${this.problem} ${fate}`, isAtRisk };
  },
};
