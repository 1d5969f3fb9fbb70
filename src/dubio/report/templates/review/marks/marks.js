// A case has one storage item, under a digest of its name, so that two tabs never overwrite each other's work.
// The item lists a mark for each prediction of that name, with its scores. A mark holds wherever the scores that
// it shares with the page agree: it outlives a review with more or fewer scores, but passes to no other prediction.
// A mask alone has no scores, so a digest of its shape stands in for them.

const marks = {
  prefix: "dubio-marks:",
  // Where reports of dubio 1.0 kept a mark, as plain text. Those items are read, and never changed.
  earlierPrefix: "dubio-mark:",
  scores: Object.keys(cases.numbers).filter((name) => !(name in data.figures)),
  known: [],

  load() {
    this.stored(() => {
      const items = new Map(Object.entries(localStorage));
      const entries = everyCase.map((index) => this.entryOf(index, items));
      this.known = everyCase.map((index) => entries[index]?.mark ?? this.earlierMark(index, items));
      // Stored anew, a mark of dubio 1.0 holds in later reviews as any other does.
      for (const index of everyCase) if (!entries[index] && this.known[index]) this.set(index, this.known[index]);
    });
  },

  entryOf(index, items) {
    return entriesIn(items.get(this.prefix + cases.key[index])).findLast((each) => this.fits(each, index));
  },

  earlierMark(index, items) {
    return cases.earlierKeys.map((keys) => items.get(this.earlierPrefix + keys[index])).find(Boolean);
  },

  scoresOf(index) {
    const pairs = this.scores.map((name) => [name, fourDigits(numberOf(name, index))]);
    if (cases.mask[index]) pairs.push(["shape.digest", cases.mask[index]]);
    return Object.fromEntries(pairs.filter(([, value]) => value !== null));
  },

  fits(entry, index) {
    const ours = this.scoresOf(index);
    const shared = Object.keys(ours).filter((name) => Object.hasOwn(entry.scores, name));
    // An invalid case has no scores, and is known by its name alone.
    if (!shared.length) return !Object.keys({ ...ours, ...entry.scores }).length;
    // Scores have four digits, and the last can differ between machines.
    const agree = (now, then) => (typeof now === "string" ? now === then : Math.abs(now - then) <= 1.001e-3 * Math.abs(now));
    return shared.every((name) => agree(ours[name], entry.scores[name]));
  },

  of(index) {
    return this.known[index] ?? "";
  },

  // An empty mark is stored too, so that it overrules one from dubio 1.0.
  set(index, mark) {
    this.known[index] = mark;
    this.stored(() => {
      const key = this.prefix + cases.key[index];
      const entries = entriesIn(localStorage.getItem(key));
      const others = entries.filter((entry) => !this.fits(entry, index));
      const before = entries.findLast((entry) => this.fits(entry, index));
      const scores = { ...before?.scores, ...this.scoresOf(index) };
      localStorage.setItem(key, JSON.stringify([...others, { mark, scores }]));
    });
  },

  stored(action) {
    try {
      action();
    } catch {
      byId("unsaved").hidden = false;
    }
  },

  download() {
    const rows = everyCase
      .filter((index) => this.of(index))
      .map((index) => [
        csvText(cases.name[index]),
        this.of(index),
        index + 1,
        cases.flagged[index] ? "True" : "False",
        cases.fingerprint[index],
      ]);
    const lines = [["case", "mark", "rank", "flagged", "fingerprint"], ...rows].map((row) => `${row.join(",")}\r\n`);
    // The byte-order mark tells Excel that the file is UTF-8.
    const address = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    element("a", { href: address, download: "marks.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  },
};

// The page holds some scores with more digits than marks are stored with.
const fourDigits = (value) => (value === null ? null : Number(value.toPrecision(4)));
const entriesIn = (item) => (item ? JSON.parse(item) : []);

// As in every table that dubio writes, an apostrophe keeps a spreadsheet from running a name as a formula.
function csvText(text) {
  const guarded = /^'*[=+\-@\s]|\s$/.test(text) ? `'${text}` : text;
  return `"${guarded.replaceAll('"', '""')}"`;
}
