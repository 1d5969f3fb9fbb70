// The ranked table. Only the rows in sight exist, so its cost does not grow with the number of cases.

const ROW_HEIGHT = 44;
const NAME_TAIL = 7;
const LETTER_WIDTH = 8;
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
  kind: "number",
  descending: !["p_value", "dice", "expected_dice"].includes(name),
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

function tableColumns() {
  const extra = byId("extra").value;
  return [
    { id: "rank", label: "#", kind: "rank", value: (index) => index, cell: (index) => count(index + 1) },
    { id: "case", label: "Case", kind: "name", value: (index) => cases.name[index], cell: nameCell },
    ...(data.canFlag || cases.invalid.includes(1) ? [FLAG_COLUMN] : []),
    ...["priority", "p_value"].filter((name) => data.figures[name]).map((name) => numberColumn(name, name, data.figures[name])),
    ...(extra ? [numberColumn("extra", extra, extra === "expected_dice" ? "Exp. Dice" : (data.figures[extra] ?? extra))] : []),
    { id: "mark", label: "Mark", kind: "marked", value: (index) => marks.of(index) || null, cell: markCell },
  ];
}

const list = {
  columns: [],
  sortedBy: "rank",
  descending: false,
  sorted: everyCase,
  shown: everyCase,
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
    byId("rows").style.height = `${this.shown.length * ROW_HEIGHT}px`;
    byId("table").setAttribute("aria-rowcount", this.shown.length + 1);
    byId("shown").textContent = `Showing ${count(this.shown.length)} of ${count(everyCase.length)}`;
    this.moveTo(this.position());
  },

  position() {
    return this.shown.indexOf(this.selected);
  },

  moveTo(wanted) {
    const position = Math.max(0, Math.min(wanted, this.shown.length - 1));
    this.selected = this.shown[position] ?? null;
    const scroller = byId("scroller");
    const top = position * ROW_HEIGHT;
    const room = scroller.clientHeight - byId("head").offsetHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - room));
    this.draw();
    showCase(this.selected);
  },

  draw() {
    const { scrollTop, clientHeight } = byId("scroller");
    // Names too long for their column take a whole line, in place of the reason.
    byId("table").classList.toggle("long-names", longestName * LETTER_WIDTH > byId("sort-case").offsetWidth);
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 10);
    const inSight = this.shown.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 20);
    fill(byId("rows"), ...inSight.map((index, offset) => this.row(index, first + offset)));
  },

  row(index, position) {
    const row = element(
      "div",
      { class: "row", role: "row", "aria-rowindex": position + 2, "aria-selected": index === this.selected },
      ...this.columns.map((column) => element("div", { class: column.kind, role: "gridcell" }, column.cell(index))),
      element("div", { class: "why", role: "gridcell" }, reasonOf(index)),
    );
    Object.assign(row.style, { top: `${position * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    row.onclick = () => this.moveTo(position);
    return row;
  },
};
