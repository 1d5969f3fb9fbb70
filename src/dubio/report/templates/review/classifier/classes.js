// What a classifier said of each case and what its label says: in the list, in the filters, and as bars.

// In letters. With a longer name, the bars leave the names more room.
const SHORT_CLASS = 24;

// A bare number could be taken for a rank or a case.
const classCalled = (name) => (/^\d+$/.test(name) ? `class ${name}` : name);

const classes = {
  predicted: (index) => textOf("prediction", index),
  labelled: (index) => textOf("label", index),
  isWrong: (index) => Boolean(cases.classifier.wrong[index]),
  isDoubted: (index) => Boolean(cases.classifier.doubted[index]),

  // What the class menu asks for: a column, and the place of a text among its distinct ones.
  chosen: null,

  passes(index) {
    return !this.chosen || cases.texts[this.chosen.column].codes[index] === this.chosen.code;
  },

  choose(chosen) {
    this.chosen = chosen;
    byId("class").value = JSON.stringify(chosen);
  },

  filters() {
    const hasLabels = cases.texts.label?.distinct.some(Boolean);
    return hasLabels ? { "Wrong predictions": this.isWrong, "Doubtful labels": this.isDoubted } : {};
  },

  connect() {
    byId("leading").classList.toggle("long-classes", data.classifier.classes.some((name) => name.length > SHORT_CLASS));
    const groups = [this.choices("prediction", "predicted"), cases.texts.label && this.choices("label", "labelled")];
    fill(byId("class"), element("option", { value: "null" }, "Any class"), ...groups);
    byId("class").onchange = () => {
      this.choose(JSON.parse(byId("class").value));
      list.narrow();
    };
  },

  choices(column, word) {
    const { codes, distinct } = cases.texts[column];
    const counts = distinct.map(() => 0);
    for (const code of codes) counts[code] += 1;
    const named = [...distinct.entries()].filter(([, name]) => name).sort(([, a], [, b]) => collator.compare(a, b));
    const option = ([code, name]) => element("option", { value: JSON.stringify({ column, code }) }, `${name}, ${word} (${count(counts[code])})`);
    return named.length && element("optgroup", { label: sentence(word) }, ...named.map(option));
  },

  labelWords(index) {
    if (this.isDoubted(index)) return `? labelled ${this.labelled(index)}`;
    return this.isWrong(index) ? `✕ labelled ${this.labelled(index)}` : "✓";
  },

  labelKind(index) {
    return this.isDoubted(index) ? "doubted" : this.isWrong(index) ? "wrong" : "right";
  },

  // What stands before the reason in the case's row.
  inRow(index) {
    if (!this.predicted(index)) return null;
    const [kind, titles] = [this.labelKind(index), { doubted: "The label is doubted", wrong: "The label differs", right: "The label agrees" }];
    const label = this.labelled(index) && element("span", { class: `label-is ${kind}`, title: titles[kind] }, this.labelWords(index));
    return element("span", { class: "said" }, element("strong", { title: "Predicted class" }, classCalled(this.predicted(index))), " ", label, label && " ");
  },

  lettersInRow(index) {
    return classCalled(this.predicted(index)).length + 2 + (this.labelled(index) ? this.labelWords(index).length + 2 : 0);
  },

  show(index) {
    const leading = cases.classifier.leading[index];
    byId("leading").hidden = !leading.length;
    const pairs = Array.from({ length: leading.length / 2 }, (_, place) => leading.slice(2 * place, 2 * place + 2));
    const bars = pairs.map(([code, thousandths]) => this.bar(index, data.classifier.classes[code], thousandths));
    fill(byId("bars"), ...bars);
    const isUnknown = this.labelled(index) && !data.classifier.classes.includes(this.labelled(index));
    byId("other-label").textContent = isUnknown ? `It is labelled ${this.labelled(index)}, which is none of the model's classes.` : "";
  },

  bar(index, name, thousandths) {
    const kind = name === this.labelled(index) && this.labelKind(index);
    const words = { doubted: "? doubted label", wrong: "label", right: "✓ label" }[kind];
    const share = thousandths === 0 ? "<0.1" : thousandths === 1000 ? ">99.9" : (thousandths / 10).toFixed(1);
    return element(
      "tr",
      { class: kind || "" },
      element("th", { scope: "row" }, element("span", {}, classCalled(name)), " ", kind && element("span", { class: `badge label-is ${kind}` }, words)),
      cell("bar", element("span", {}, element("i", { style: `width: ${thousandths / 10}%` }))),
      cell("number", `${share}%`),
    );
  },
};
