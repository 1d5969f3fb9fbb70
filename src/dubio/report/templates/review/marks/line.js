// Shows who said what: in the list's last column, under the case's title, and on each structure's line.

const markSign = (word, isUnsaved) =>
  element(
    "span",
    { class: `mark ${word} ${isUnsaved ? "unsaved" : ""}`, title: isUnsaved ? `${word}, not saved yet` : word, "aria-label": word },
    word === "accepted" ? "✓" : "✕",
  );
const markHint = (kind, title, sign) => element("span", { class: `mark-hint ${kind}`, title, "aria-label": title }, sign);
const disputeHint = () => markHint("disputed", "Reviewers disagree", "≠");

function markCell(index) {
  const { verdict, standing } = marks.on(index);
  if (!standing.length) return null;
  const hint = marks.isDisputed(index) ? disputeHint() : marks.hasComment(index) && markHint("", "Has a comment", "✎");
  return element("span", {}, hint, verdict && markSign(verdict, standing.some((mark) => markKeeper.isUnsaved(mark))));
}

const markLine = {
  isOpen: false,
  // What the summary and its list were drawn from. To draw them again would lose a click or a selection.
  drawn: "",
  // Each shows the marks on one of the structures' lines.
  structureViews: [],

  show(index) {
    if (index === null) return;
    const own = marks.myWord(index).mark;
    for (const word of ["accepted", "rejected"]) byId(word).setAttribute("aria-pressed", own === word);
    commenting.show(index);
    const said = marks.on(index).standing.filter(saysSomething);
    const drawn = JSON.stringify([index, said, reviewer.signature(), this.isOpen]);
    if (drawn !== this.drawn) this.showAll(index, said);
    this.drawn = drawn;
  },

  showAll(index, said) {
    const weight = (mark) => 2 * marks.on(index).disputed.has(mark) + (mark.mark === "rejected");
    const others = said.filter((mark) => mark.structure || !marks.isMine(mark, index));
    const brief = others.sort((first, second) => weight(second) - weight(first)).slice(0, 8);
    const isOverruled = marks.of(index) === "rejected" && !said.some((mark) => mark.mark === "rejected" && !mark.structure);
    const lead = marks.isDisputed(index) ? "Disagreement" : isOverruled && "Counts as rejected";
    byId("all-marks").hidden = !brief.length && !lead && !(this.isOpen && said.length);
    byId("all-marks").setAttribute("aria-expanded", this.isOpen);
    const items = brief.map((mark) => element("span", {}, ...this.words(mark, index)));
    fill(byId("all-marks"), lead && element("strong", { class: "disputed" }, lead), ...items);
    byId("mark-list").hidden = !this.isOpen || !said.length;
    fill(byId("mark-list"), ...(this.isOpen ? said : []).map((mark) => this.item(mark, index)));
  },

  nameOn(mark, index) {
    return marks.isMine(mark, index) ? "You" : mark.reviewer || "Unsigned";
  },

  words(mark, index) {
    const name = element("strong", {}, element("bdi", {}, this.nameOn(mark, index)));
    return [mark.mark && markSign(mark.mark), name, mark.structure && ` on ${mark.structure}`, mark.comment && ": ", mark.comment];
  },

  item(mark, index) {
    const when = mark.time && new Date(mark.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const withdraw = (marks.isMine(mark, index) || !mark.reviewer) && element("button", {}, "Withdraw");
    if (withdraw) withdraw.onclick = (event) => event.detail > 1 || marking.withdraw(index, mark);
    return element("li", {}, element("span", {}, ...this.words(mark, index)), when && element("time", { class: "muted" }, when), withdraw);
  },

  toggle() {
    this.isOpen = !this.isOpen;
    this.show(list.selected);
  },

  structureCell(index, part) {
    const others = element("span", {});
    const buttons = [["accepted", "Accept"], ["rejected", "Reject"], ["comment", "Comment on"]].map(([word, verb]) => {
      const button = element("button", { class: word, "aria-label": `${verb} ${part.structure}` });
      button.onclick = (event) => {
        // A click on the line itself goes to the structure in the pictures.
        event.stopPropagation();
        if (word === "comment") return commenting.open(part);
        if (event.detail <= 1) marking.say(index, part, { mark: marks.myWord(index, part).mark === word ? "" : word });
        if (event.detail) keyboard.toList();
      };
      return button;
    });
    const show = () => {
      const { mark, comment } = marks.myWord(index, part);
      for (const [place, isSet] of [mark === "accepted", mark === "rejected", comment !== ""].entries()) {
        buttons[place].setAttribute("aria-pressed", isSet);
        buttons[place].title = (place === 2 && comment) || buttons[place].getAttribute("aria-label");
      }
      fill(others, ...this.othersOn(index, part));
    };
    show();
    this.structureViews.push(show);
    return element("td", { class: "number structure-marks" }, others, ...buttons);
  },

  othersOn(index, part) {
    const { standing, disputed } = marks.on(index);
    const here = standing.filter((mark) => partOf(mark) === partOf(part));
    const signs = ["accepted", "rejected"].map((word) => {
      const names = here.filter((mark) => mark.mark === word && !reviewer.made(mark)).map((mark) => this.nameOn(mark, index));
      return names.length && Object.assign(markSign(word), { title: `${sentence(word)} by ${names.join(", ")}` });
    });
    return [here.some((mark) => disputed.has(mark)) && disputeHint(), ...signs];
  },
};
