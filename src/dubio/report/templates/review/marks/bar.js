// The bar under the list, with the reviewer's name and the state of saving, and the notices on marks.

const markBar = {
  timer: 0,

  // Shows any change of marks. It moves nothing, and leaves alone what is being typed.
  show() {
    this.showTally();
    this.showSaving();
    this.showReviewer();
    this.showStrays();
    byId("undo").disabled = !marking.steps.length;
    byId("download").disabled = !marks.keys.size || ![...marks.groups.values()].some((group) => markTable.written(group).length);
    list.showMarks();
    markLine.show(list.selected);
    for (const view of markLine.structureViews) view();
  },

  // Another tab that loads a file changes thousands of items, one by one.
  showSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.show(), 50);
  },

  showTally() {
    const tests = [FILTERS.Accepted, FILTERS.Rejected, FILTERS.Disagreements];
    const [accepted, rejected, disputed] = tests.map((test) => everyCase.filter(test).length);
    const progress = reviewProgress();
    const made = accepted + rejected ? `${count(accepted)} accepted, ${count(rejected)} rejected` : "";
    fill(byId("tally"), progress && element("strong", {}, progress), progress && made && " ", made && element("span", {}, made));
    byId("disagreements").hidden = !disputed;
    byId("disagreements").textContent = `≠ ${count(disputed)}`;
    byId("disagreements").title = `List the ${disputed === 1 ? "case" : `${count(disputed)} cases`} on which reviewers disagree`;
  },

  showSaving() {
    const { words, warning = "" } = markKeeper.state();
    byId("saving").textContent = marks.keys.size || warning ? words : "";
    byId("saving").classList.toggle("failed", warning !== "");
    byId("unsaved").hidden = !warning;
    if (byId("unsaved").textContent !== warning) byId("unsaved").textContent = warning;
  },

  showReviewer() {
    if (document.activeElement !== byId("reviewer")) byId("reviewer").value = reviewer.name;
    const theirs = reviewer.before ? marks.standing().filter((mark) => mark.reviewer_id === reviewer.before.id) : [];
    const left = theirs.filter((mark) => saysSomething(mark) && !reviewer.made(mark)).length;
    byId("renamed").hidden = !left;
    if (left) byId("left-behind").textContent = `${reviewer.before.name} keeps ${markCount(left)}.`;
  },

  showStrays() {
    const strays = [...marks.strays()].flatMap((group) => group.standing.filter(saysSomething));
    const changed = strays.filter((mark) => marks.namesakes(mark.case).length === 1).length;
    const unknown = strays.length - changed;
    const kinds = [changed && `${markCount(changed)} on other predictions`, unknown && `${markCount(unknown)} on no case here`];
    const sentences = [
      strays.length && `Kept but not applied: ${kinds.filter(Boolean).join(", and ")}.`,
      data.marks.leftOut && `This page lacks room for ${markCount(data.marks.leftOut)}; dubio serve shows them all.`,
    ];
    byId("stray-marks").textContent = sentences.filter(Boolean).join(" ");
  },

  tell(news) {
    byId("mark-news").hidden = !news;
    byId("mark-news").firstElementChild.textContent = news;
  },

  rename(name) {
    reviewer.recall();
    if (name === reviewer.name) return;
    // The steps so far are the last person's.
    if (reviewer.name) marking.steps = [];
    reviewer.rename(name);
    marking.signAnew();
    this.show();
    if (byId("filter").value === "Not marked by me") list.refresh();
  },

  connect() {
    reviewer.recall();
    markKeeper.connect();
    marking.signAnew();
    commenting.connect();
    this.connectName();
    byId("undo").onclick = (event) => {
      marking.undo();
      if (event.detail) keyboard.toList();
    };
    byId("download").onclick = () => markFiles.download();
    byId("load").onclick = () => byId("marks-file").click();
    byId("marks-file").onchange = ({ target }) => {
      markFiles.load([...target.files]);
      target.value = "";
      keyboard.toList();
    };
    byId("mark-news").lastElementChild.onclick = () => this.tell("");
    byId("all-marks").onclick = () => markLine.toggle();
    byId("disagreements").onclick = () => list.showOnly("Disagreements");
    addEventListener("beforeunload", (event) => {
      commenting.save();
      if (markKeeper.state().isAtRisk) event.preventDefault();
    });
  },

  connectName() {
    const field = byId("reviewer");
    field.onchange = () => this.rename(csv.asSeen(wellFormed(field.value)));
    field.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") field.value = reviewer.name;
      keyboard.toList();
    };
    byId("take-over").onclick = () => {
      reviewer.takeOver();
      marking.signAnew();
      this.show();
    };
    addEventListener("storage", ({ key }) => {
      if (key !== reviewer.item) return;
      const id = reviewer.id;
      reviewer.recall();
      if (reviewer.id !== id) marking.steps = [];
      this.showSoon();
    });
  },
};
