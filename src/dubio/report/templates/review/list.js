// The ranked table. Only the rows in sight exist, so its cost does not grow with the number of cases.

// In pixels. A row has a line of figures, one for a long name, and as many as its reason needs.
const [FIGURES_HEIGHT, NAME_HEIGHT, REASON_HEIGHT] = [28, 18, 16];
const MOST_REASON_LINES = 5;
const NAME_TAIL = 7;
const LETTER_WIDTH = 8;
const REASON_MARGINS = 64;
// The room that a decision takes in front of the reason.
const DECISION_LETTERS = hasSignOff ? 12 : 0;
const longestName = cases.name.reduce((longest, name) => Math.max(longest, name.length), 0);
const collator = new Intl.Collator("en", { numeric: true });

const FILTERS = {
  All: () => true,
  ...(hasSignOff ? SIGN_OFF_FILTERS : {}),
  Flagged: (index) => cases.flagged[index],
  "Not flagged": (index) => !cases.flagged[index] && !cases.invalid[index],
  ...classes?.filters(),
  Invalid: (index) => cases.invalid[index],
  Unmarked: (index) => !marks.of(index),
  Accepted: (index) => marks.of(index) === "accepted",
  Rejected: (index) => marks.of(index) === "rejected",
  "Not marked by me": (index) => !marks.isMarkedByMe(index),
  Disagreements: (index) => marks.isDisputed(index),
  Commented: (index) => marks.hasComment(index),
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
  descending: !["p_value", "dice", "expected_dice", "object_f1", ...kinds.keys()].includes(name),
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

// What a row says under its figures. A long reason loses whole clauses, so that no structure's name is cut.
function whyOf(index, mostLetters) {
  let why = reasonOf(index);
  if (cases.invalid[index]) return why.length > mostLetters ? `${why.slice(0, mostLetters)} …` : why;
  if (why.length > mostLetters) {
    const end = Math.max(why.lastIndexOf("; ", mostLetters), why.indexOf("; "));
    if (end > 0) why = `${why.slice(0, end)}; …`;
  }
  const worst = structures?.worstIn(index);
  return !worst || why.includes(worst) || why.includes(sentence(worst)) ? why : `${why} (worst: ${worst})`;
}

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
  // By case, the lines of reasons that took more than was estimated, until the window changes its size.
  drawnLines: new Map(),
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
      const texts = (index) => Object.keys(cases.texts).map((column) => textOf(column, index));
      const own = (index) => keptOf(index).map(([, value]) => value);
      this.searchable ??= everyCase.map((index) =>
        fold([cases.name[index], ...texts(index), ...own(index), ...(structures?.flaggedIn(index) ?? [])].join(" ")),
      );
    }
    // A short value is found anywhere, so site=A asks for a column whose value starts so.
    const inColumn = (index, word) => word.includes("=") && keptOf(index).some((pair) => fold(pair.join("=")).startsWith(word));
    const matches = (index) => words.every((word) => this.searchable[index].includes(word) || inColumn(index, word));
    const filter = FILTERS[byId("filter").value];
    const passes = (index) => filter(index) && (classes ?? structures).passes(index);
    this.shown = this.sorted.filter((index) => passes(index) && matches(index));
    // The page may have chosen this filter, and not the reader.
    byId("widen").hidden = byId("filter").value !== "To review";
    this.layOut();
    byId("table").setAttribute("aria-rowcount", this.shown.length + 1);
    byId("shown").textContent = `Showing ${count(this.shown.length)} of ${count(everyCase.length)}`;
    this.moveTo(this.position());
  },

  // Select a case, and drop whatever hides it.
  reveal(index) {
    if (!this.shown.includes(index)) {
      byId("search").value = "";
      byId("filter").value = "All";
      (classes ?? structures).choose(null);
    }
    this.selected = index;
    this.narrow();
  },

  // The same for a case that may pass the filter again, now that its marks have changed.
  goBackTo(index) {
    this.selected = index;
    this.narrow();
    if (this.selected !== index) this.reveal(index);
  },

  showOnly(filter) {
    byId("search").value = "";
    byId("filter").value = filter;
    (classes ?? structures).choose(null);
    this.narrow();
    keyboard.toList();
  },

  refresh() {
    this.sort();
    this.narrow();
  },

  // The rows stay as they are, so that another reviewer's mark takes no case from under the reader.
  showMarks() {
    for (const row of byId("rows").children) fill(row.querySelector(".marked"), markCell(Number(row.dataset.case)));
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

  why(index) {
    return whyOf(index, Math.floor(MOST_REASON_LINES * this.lettersInLine));
  },

  reasonLines(index) {
    const before = DECISION_LETTERS + (classes?.lettersInRow(index) ?? 0);
    return this.drawnLines.get(index) ?? Math.ceil((before + this.why(index).length) / this.lettersInLine);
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
    bookmark.saveSoon();
    if (byId("scroller").clientWidth !== this.width) this.layOut();
    // Drawing can change the heights of rows, and with them the place of this one.
    do this.scrollTo(position);
    while (this.draw());
  },

  scrollTo(position) {
    const scroller = byId("scroller");
    const [top, bottom] = [this.tops[position], this.tops[position + 1] ?? 0];
    const room = scroller.clientHeight - byId("head").offsetHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom - room));
  },

  // Returns whether a reason needed more lines than it had, so that the rows were laid out again.
  draw() {
    const { scrollTop, clientHeight } = byId("scroller");
    const first = Math.max(0, this.positionAt(scrollTop) - 10);
    const inSight = this.shown.slice(first, this.positionAt(scrollTop + clientHeight) + 20);
    const rows = inSight.map((index, offset) => this.row(index, first + offset));
    fill(byId("rows"), ...rows);
    const lines = inSight.map((index, offset) => [index, Math.round(rows[offset].lastChild.offsetHeight / REASON_HEIGHT)]);
    const cramped = lines.filter(([index, needed]) => needed > this.reasonLines(index));
    if (!cramped.length) return false;
    for (const [index, needed] of cramped) this.drawnLines.set(index, needed);
    this.layOut();
    this.draw();
    return true;
  },

  row(index, position) {
    const row = element(
      "div",
      { class: "row", role: "row", "aria-rowindex": position + 2, "aria-selected": index === this.selected },
      ...this.columns.map((column) => element("div", { class: column.kind, role: "gridcell" }, column.cell(index))),
      element("div", { class: "why", role: "gridcell" }, decisionOf(index), classes?.inRow(index), this.why(index)),
    );
    row.dataset.case = index;
    const [top, bottom] = this.tops.slice(position, position + 2);
    Object.assign(row.style, { top: `${top}px`, height: `${bottom - top}px` });
    // The first click may have moved the rows, or closed a dialog that lay over them.
    row.onclick = (event) => event.detail > 1 || this.moveTo(position);
    return row;
  },
};
