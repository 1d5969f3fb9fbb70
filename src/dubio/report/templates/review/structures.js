// The selected case's structures, which are also the legend, and the overview that filters the list by them.

const structures = {
  table: data.structures,
  // So many rows are shown at first, and any more that are flagged or to review, up to twice as many.
  few: 6,
  showsAll: false,
  // The name that the list is filtered by, if any.
  chosen: null,

  rowsOf(index) {
    const [start, end] = this.table?.starts.slice(index, index + 2) ?? [0, 0];
    return Array.from({ length: end - start }, (_, offset) => start + offset);
  },

  number(column, row) {
    return this.table.numbers[column]?.[row] ?? null;
  },

  text(column, row) {
    return decoded(this.table.texts[column], row);
  },

  flaggedIn(index) {
    return this.rowsOf(index).filter((row) => this.table.flagged[row]).map((row) => this.text("structure", row));
  },

  // Where there is only one, naming it as the worst says nothing.
  worstIn(index) {
    return this.table?.totals[index] === 1 ? "" : textOf("worst_structure", index);
  },

  passes(index) {
    return this.chosen === null || this.flaggedIn(index).includes(this.chosen);
  },

  connect() {
    const chips = (this.table?.overview ?? []).map(([name, cases]) => {
      const chip = element("button", { "aria-pressed": false }, name, " ", element("strong", {}, count(cases)));
      chip.onclick = () => {
        this.choose(name === this.chosen ? null : name);
        list.narrow();
      };
      return chip;
    });
    byId("overview").hidden = !chips.length;
    fill(byId("chips"), ...chips);
    byId("all-structures").onclick = () => {
      this.showsAll = !this.showsAll;
      this.show(list.selected);
    };
  },

  choose(name) {
    this.chosen = name;
    for (const chip of byId("chips").children) chip.setAttribute("aria-pressed", chip.firstChild.data === name);
  },

  show(index) {
    const rows = this.rowsOf(index);
    markLine.structureViews = [];
    byId("structures").hidden = !rows.length;
    if (!rows.length) return;
    const needsLook = (row) => this.table.flagged[row] || this.table.toReview?.[row];
    const doubted = new Set(marks.on(index).standing.filter((mark) => mark.mark === "rejected").map(partOf));
    const isAskedFor = (row) => this.text("structure", row) === this.chosen || doubted.has(partOf(this.part(row)));
    const isFirst = (row, place) => place < this.few || (needsLook(row) && place < 2 * this.few) || isAskedFor(row);
    const first = rows.filter(isFirst);
    const shown = this.showsAll ? rows : first;
    const columns = this.columns().filter(({ needs }) => rows.some((row) => this.number(needs, row) !== null));
    const picture = viewer?.pictureOf(index) ?? pictures.get(cases.name[index]);
    fill(
      byId("structure-table"),
      headings(["", this.heading(index)], ...columns.map(({ title }) => ["number", title]), ["number", "Mark"]),
      element("tbody", {}, ...shown.map((row) => this.row(index, row, columns, picture))),
    );
    byId("structures").classList.toggle("all", this.showsAll);
    byId("all-structures").hidden = first.length === rows.length;
    byId("all-structures").textContent = this.showsAll ? "Show only the worst" : `Show all ${count(rows.length)}`;
    const absent = this.table.totals[index] - rows.length;
    byId("other-structures").textContent = absent ? `${count(absent)} more ${absent === 1 ? "is" : "are"} in structures.csv.` : "";
  },

  heading(index) {
    if (!this.table.toReview) return "Structure, worst first";
    return `Structure, worst first; ${count(this.table.totalsToReview[index])} of ${count(this.table.totals[index])} to review`;
  },

  columns() {
    const plain = (needs, title, write) => ({ needs, title, content: (row) => [write(this.number(needs, row))] });
    return [
      { needs: "size", title: "Size", content: (row) => [this.size(row)] },
      plain("pieces", "Pieces", (pieces) => (pieces ? count(pieces) : "–")),
      plain("dice", "Dice", figure),
      { needs: "expected_dice", title: "Expected Dice", content: (row) => this.expectedDice(row) },
    ];
  },

  size(row) {
    const [pixels, volume] = [this.number("size", row), this.number("volume", row)];
    if (!pixels) return "absent";
    return volume === null ? `${count(pixels)} px` : `${figure(volume)} ${this.text("unit", row)}`;
  },

  expectedDice(row) {
    const [middle, low, high] = ["", "_low", "_high"].map((end) => this.number(`expected_dice${end}`, row));
    const interval = low !== null && high !== null && element("span", { class: "muted" }, `${low.toFixed(2)}–${high.toFixed(2)}`);
    return middle === null ? ["–"] : [`${middle.toFixed(2)} `, interval];
  },

  // What a mark calls it.
  part(row) {
    return { label: String(this.number("label", row) ?? ""), structure: this.text("structure", row) };
  },

  row(index, row, columns, picture) {
    const [label, name, flagged] = [this.number("label", row), this.text("structure", row), this.table.flagged[row]];
    const colour = picture?.colours?.[label];
    const words = [
      this.table.toReview && decisionBadge(this.table.toReview[row]),
      picture?.colours && element("i", { class: "swatch", style: `background: ${colour ?? "none"}` }),
      element("strong", {}, name),
      " ",
      element("span", { class: flagged ? "" : "muted" }, this.text("fault", row)),
      " ",
      flagged && element("span", { class: "badge flagged" }, "flagged"),
    ];
    const made = element("tr", {}, cell("label", ...words), ...columns.map(({ content }) => cell("number", ...content(row))));
    made.append(markLine.structureCell(index, this.part(row)));
    made.onpointerenter = () => pointAt(picture?.frames?.[viewing.zoom ? 1 : 0].spots[label], name);
    made.onpointerleave = (event) => event.pointerType === "touch" || pointAt(null);
    viewer?.connectStructure(made, label);
    return made;
  },
};
