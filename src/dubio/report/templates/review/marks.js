// One storage item a mark, so that two tabs never overwrite each other's work.

const marks = {
  prefix: "dubio-mark:",
  known: new Map(),

  load() {
    this.stored(() => {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
      this.known = new Map(keys.map((key) => [key.slice(this.prefix.length), localStorage.getItem(key)]));
    });
  },

  of(index) {
    return this.known.get(cases.key[index]) ?? "";
  },

  set(index, mark) {
    const key = cases.key[index];
    this.known.set(key, mark);
    this.stored(() => (mark ? localStorage.setItem(this.prefix + key, mark) : localStorage.removeItem(this.prefix + key)));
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
      .map((index) => [csvText(cases.name[index]), this.of(index), index + 1, cases.flagged[index] ? "True" : "False"]);
    const lines = [["case", "mark", "rank", "flagged"], ...rows].map((row) => `${row.join(",")}\r\n`);
    // The byte-order mark tells Excel that the file is UTF-8.
    const address = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    element("a", { href: address, download: "marks.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  },
};

// As in every table that dubio writes, an apostrophe keeps a spreadsheet from running a name as a formula.
function csvText(text) {
  const guarded = /^'*[=+\-@\s]|\s$/.test(text) ? `'${text}` : text;
  return `"${guarded.replaceAll('"', '""')}"`;
}
