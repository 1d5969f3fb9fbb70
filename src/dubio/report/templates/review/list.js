// The ranked table. Only the rows in sight exist, so its cost does not grow with the number of cases.

// In pixels. A row has a line of figures, one for a long name, and as many as its reason needs.
const [FIGURES_HEIGHT, NAME_HEIGHT, REASON_HEIGHT] = [28, 18, 16];
const MOST_REASON_LINES = 5;
const NAME_TAIL = 7;
const LETTER_WIDTH = 8;
const REASON_MARGINS = 64;
const longestName = cases.name.reduce((longest, name) => Math.max(longest, name.length), 0);
const collator = new Intl.Collator("en", { numeric: true });

const FILTERS = {
  All: () => true,
  Flagged: (index) => cases.flagged[index],
  "Not flagged": (index) => !cases.flagged[index] && !cases.invalid[index],
  Invalid: (index) => cases.invalid[index],
  Unmarked: (index) => !marks.of(index),
  Accepted: (index) => marks.of(index) === "accepted",
  Rejected: (index) => marks.of(index) === "rejected",
};

const FLAG_COLUMN = {
  id: "flag",
  label: "Flag",
  kind: "flag",
  descending: true,
  value: (index) => 2 * cases.invalid[index] + cases.flagged[index],
  cell: badgeOf,
};

const numberColumn = (id, name, label) => ({
  id,
  label,
  kind: `number ${id}`,
  descending: !["p_value", "dice", "expected_dice", ...kinds.keys()].includes(name),
  value: (index) => numberOf(name, index),
  cell: (index) => figure(numberOf(name, index)),
});

function nameCell(index) {
  // Long names mostly differ at the end, so the middle is what gives way.
  const letters = Array.from(cases.name[index]);
  return element(
    "span",
    { title: cases.name[index] },
    element("span", {}, letters.slice(0, -NAME_TAIL).join("")),
    element("span", {}, letters.slice(-NAME_TAIL).join("")),
  );
}

function markCell(index) {
  const mark = marks.of(index);
  return mark && element("span", { class: `mark ${mark}`, title: mark, "aria-label": mark }, mark === "accepted" ? "✓" : "✕");
}

function shortTitle(name) {
  if (kinds.has(name)) return `${kinds.get(name)} p`;
  return name === "expected_dice" ? "Exp. Dice" : (data.figures[name] ?? name);
}

// Fonts differ in width. This is a letter's in this browser, with some room for the ends of wrapped lines.
const reasonLetterWidth = (() => {
  const context = document.createElement("canvas").getContext("2d");
  const sample = "the image is much noisier than the reference's; the mask and confidence look ordinary";
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return (1.1 * context.measureText(sample).width) / sample.length;
})();

function tableColumns() {
  const extra = byId("extra").value;
  return [
    { id: "rank", label: "#", kind: "rank", value: (index) => index, cell: (index) => count(index + 1) },
    { id: "case", label: "Case", kind: "name", value: (index) => cases.name[index], cell: nameCell },
    ...(data.canFlag || cases.invalid.includes(1) ? [FLAG_COLUMN] : []),
    ...["priority", "p_value"].filter((name) => data.figures[name]).map((name) => numberColumn(name, name, data.figures[name])),
    ...(extra ? [numberColumn("extra", extra, shortTitle(extra))] : []),
    { id: "mark", label: "Mark", kind: "marked", value: (index) => marks.of(index) || null, cell: markCell },
  ];
}

const list = {
  columns: [],
  sortedBy: "rank",
  descending: false,
  sorted: everyCase,
  shown: everyCase,
  // Where each shown row begins, and lastly where they end.
  tops: [0],
  lettersInLine: 80,
  width: 0,
  searchable: null,
  selected: 0,

  sortBy(column) {
    this.descending = this.sortedBy === column.id ? !this.descending : Boolean(column.descending);
    this.sortedBy = column.id;
    this.sort();
    this.selected = null;
    this.narrow();
    byId(`sort-${column.id}`).focus();
  },

  sort() {
    this.columns = tableColumns();
    const values = everyCase.map(this.columns.find((column) => column.id === this.sortedBy).value);
    const sign = this.descending ? -1 : 1;
    this.sorted = [...everyCase].sort((first, second) => {
      const [a, b] = [values[first], values[second]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
    fill(byId("head"), ...this.columns.map((column) => this.heading(column)));
  },

  heading(column) {
    const order = column.id !== this.sortedBy ? "none" : this.descending ? "descending" : "ascending";
    const button = element("button", { id: `sort-${column.id}`, title: `Sort by ${column.label}` }, column.label);
    button.onclick = () => this.sortBy(column);
    return element("div", { class: column.kind, role: "columnheader", "aria-sort": order }, button);
  },

  // Apply the filter and the search, keeping the selected case if it remains.
  narrow() {
    const fold = (text) => text.normalize("NFC").toLowerCase();
    const words = fold(byId("search").value).split(/\s+/).filter(Boolean);
    if (words.length) {
      const texts = (index) => ["reason", "note", "group", "source"].map((column) => textOf(column, index));
      this.searchable ??= everyCase.map((index) => fold([cases.name[index], ...texts(index)].join(" ")));
    }
    const passes = FILTERS[byId("filter").value];
    this.shown = this.sorted.filter((index) => passes(index) && words.every((word) => this.searchable[index].includes(word)));
    this.layOut();
    byId("table").setAttribute("aria-rowcount", this.shown.length + 1);
    byId("shown").textContent = `Showing ${count(this.shown.length)} of ${count(everyCase.length)}`;
    this.moveTo(this.position());
  },

  layOut() {
    this.width = byId("scroller").clientWidth;
    // A hidden list has no width, and keeps the measures that it had.
    if (this.width) {
      // Names too long for their column take a whole line.
      byId("table").classList.toggle("long-names", longestName * LETTER_WIDTH > byId("sort-case").offsetWidth);
      this.lettersInLine = (this.width - REASON_MARGINS) / reasonLetterWidth;
    }
    const fixed = FIGURES_HEIGHT + (byId("table").classList.contains("long-names") ? NAME_HEIGHT : 0);
    this.tops = [0];
    for (const index of this.shown) this.tops.push(this.tops.at(-1) + fixed + REASON_HEIGHT * this.reasonLines(index));
    byId("rows").style.height = `${this.tops.at(-1)}px`;
  },

  reasonLines(index) {
    return Math.min(Math.ceil(textOf("reason", index).length / this.lettersInLine), MOST_REASON_LINES);
  },

  // The position of the row at this height, by bisection.
  positionAt(height) {
    let [low, high] = [0, this.shown.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.tops[middle] <= height) low = middle;
      else high = middle;
    }
    return low;
  },

  position() {
    return this.shown.indexOf(this.selected);
  },

  moveTo(wanted) {
    const position = Math.max(0, Math.min(wanted, this.shown.length - 1));
    this.selected = this.shown[position] ?? null;
    showCase(this.selected);
    const scroller = byId("scroller");
    if (scroller.clientWidth !== this.width) this.layOut();
    const [top, bottom] = [this.tops[position], this.tops[position + 1] ?? 0];
    const room = scroller.clientHeight - byId("head").offsetHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom - room));
    this.draw();
  },

  draw() {
    const { scrollTop, clientHeight } = byId("scroller");
    const first = Math.max(0, this.positionAt(scrollTop) - 10);
    const inSight = this.shown.slice(first, this.positionAt(scrollTop + clientHeight) + 20);
    fill(byId("rows"), ...inSight.map((index, offset) => this.row(index, first + offset)));
  },

  row(index, position) {
    const row = element(
      "div",
      { class: "row", role: "row", "aria-rowindex": position + 2, "aria-selected": index === this.selected },
      ...this.columns.map((column) => element("div", { class: column.kind, role: "gridcell" }, column.cell(index))),
      element("div", { class: "why", role: "gridcell", style: `--lines: ${this.reasonLines(index)}` }, reasonOf(index)),
    );
    const [top, bottom] = this.tops.slice(position, position + 2);
    Object.assign(row.style, { top: `${top}px`, height: `${bottom - top}px` });
    row.onclick = () => this.moveTo(position);
    return row;
  },
};
