// Where the single file keeps its marks. A case has one storage item, so that two tabs never overwrite each other's
// work. It is filed under a digest of the name, since other pages may be able to read it, and has an entry for
// each prediction of that name.

const markKeeper = {
  prefix: "dubio-marks-2:",
  // Loaded marks on no case here belong to this file alone.
  strayItem: `dubio-stray-marks:${location.pathname}`,
  unkept: new Set(),

  connect() {
    const keys = new Set(markStorage.keys());
    const stored = everyCase.filter((index) => keys.has(this.prefix + cases.key[index])).flatMap((index) => this.read(index));
    marks.add([...data.marks.rows.map(markFrom), ...earlierMarks.read(keys), ...stored, ...this.strays()]);
    const indices = new Map(cases.key.map((key, index) => [this.prefix + key, index]));
    addEventListener("storage", ({ key }) => {
      if (key !== this.strayItem && !indices.has(key)) return;
      marks.add(key === this.strayItem ? this.strays() : this.read(indices.get(key)));
      markBar.showSoon();
    });
  },

  strays() {
    return (markStorage.get(this.strayItem) ?? []).map(markFrom);
  },

  entries(index) {
    return markStorage.get(this.prefix + cases.key[index]) ?? [];
  },

  fits(entry, index) {
    return markScores.fit(entry.scores, index);
  },

  read(index) {
    const own = this.entries(index).filter((entry) => this.fits(entry, index));
    return own.flatMap((entry) => entry.marks.map((row) => markFrom([cases.name[index], cases.fingerprint[index], ...row])));
  },

  save(given) {
    const byCase = new Map();
    for (const mark of given) {
      const index = marks.caseOf(mark);
      if (!byCase.has(index)) byCase.set(index, []);
      byCase.get(index).push(mark);
    }
    for (const [index, added] of byCase) {
      const isKept = index === null ? this.saveStrays(added) : this.saveCase(index, added);
      if (!isKept) for (const mark of added) this.unkept.add(markKey(mark));
    }
  },

  saveStrays(added) {
    return markStorage.set(this.strayItem, this.distinct([...this.strays(), ...added].map(markRow)));
  },

  saveCase(index, added) {
    const entries = this.entries(index);
    const own = entries.filter((entry) => this.fits(entry, index));
    const entry = {
      scores: Object.assign({}, ...own.map((each) => each.scores), markScores.of(index)),
      marks: this.distinct(standingAmong([...this.read(index), ...added]).map((mark) => markRow(mark).slice(2))),
    };
    return markStorage.set(this.prefix + cases.key[index], [...entries.filter((each) => !own.includes(each)), entry]);
  },

  distinct(rows) {
    return [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
  },

  isUnsaved(mark) {
    return this.unkept.size > 0 && this.unkept.has(markKey(mark));
  },

  state() {
    if (!this.unkept.size) return { words: "In this browser" };
    const warning = "This browser cannot store marks. Download them before you close or reload the page.";
    return { words: "NOT saved", warning, isAtRisk: true };
  },
};
