// Connects buttons and keys, and opens the first case.

function showTally() {
  const [accepted, rejected] = [FILTERS.Accepted, FILTERS.Rejected].map((test) => everyCase.filter(test).length);
  const progress = reviewProgress();
  const made = accepted + rejected ? `${count(accepted)} accepted, ${count(rejected)} rejected` : "";
  fill(byId("tally"), progress && element("strong", {}, progress), progress && made && " ", made && element("span", {}, made));
  byId("download").disabled = !(accepted + rejected);
}

function markSelected(mark) {
  if (list.selected === null) return;
  const position = list.position();
  marks.set(list.selected, mark);
  const stays = FILTERS[byId("filter").value](list.selected);
  if (mark || !stays) list.selected = list.shown[position + 1] ?? list.shown[stays ? position : position - 1];
  showTally();
  list.narrow();
}

const step = (by) => () => list.moveTo(list.position() + by);
const STEPS = {
  arrowdown: step(1),
  j: step(1),
  arrowup: step(-1),
  k: step(-1),
  pagedown: step(10),
  pageup: step(-10),
  home: step(-Infinity),
  end: step(Infinity),
};
const SLICE_STEPS = { arrowleft: -1, arrowright: 1 };
const COMMANDS = {
  a: () => markSelected("accepted"),
  r: () => markSelected("rejected"),
  u: () => markSelected(""),
  z: () => toggle("zoom"),
  t: () => toggle("truth"),
  b: () => toggle("brighten"),
  e: () => toggle("enlarge"),
  o: () => objects.open(),
  ...(byId("breakdown") ? { d: () => verdict.showBreakdown() } : {}),
  "/": () => {
    // A hidden search takes no focus, and what is typed next would run as commands.
    if (viewing.enlarge) toggle("enlarge");
    byId("search").select();
  },
  "?": () => byId("guide").showModal(),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]") || !keyboard.claims(event)) return;
  const key = event.key.toLowerCase();
  if (key === " ") {
    event.preventDefault();
    return scrollCase(event.shiftKey ? -1 : 1);
  }
  if (viewer?.takesKey(event)) return event.preventDefault();
  if (key in SLICE_STEPS && strip.slices().length && list.selected !== null) {
    event.preventDefault();
    return strip.goTo(strip.place + SLICE_STEPS[key]);
  }
  // A key held down may run through the list, but must not mark all that it passes.
  const action = STEPS[key] ?? (event.repeat ? null : COMMANDS[key]);
  if (!action) return;
  event.preventDefault();
  action();
}

function fillMenus() {
  const absent = { Flagged: !data.canFlag, "Not flagged": !data.canFlag, Invalid: !cases.invalid.includes(1) };
  fill(byId("filter"), ...Object.keys(FILTERS).map((name) => !absent[name] && element("option", {}, name)));
  if (isPartlySignedOff()) byId("filter").value = "To review";
  byId("filter").classList.toggle("narrow", hasSignOff);
  const figures = ["dice", "expected_dice", "truth_doubt", "object_f1", "novelty", ...kinds.keys()];
  const extras = [
    ...figures.filter((name) => data.figures[name]).map((name) => [name, data.figures[name]]),
    ...data.scores.map((score) => [score.name, score.name]),
  ];
  fill(byId("extra"), ...extras.map(([value, label]) => element("option", { value }, label)));
  byId("extra").hidden = !extras.length;
  for (const menu of [byId("filter"), byId("extra")]) {
    menu.onchange = () => {
      list.sort();
      list.narrow();
    };
  }
}

for (const mark of ["accepted", "rejected"]) {
  // The second click of a double click, like a held Enter, would mark a case that nobody has seen.
  byId(mark).onclick = (event) => {
    if (event.detail <= 1) markSelected(marks.of(list.selected) === mark ? "" : mark);
  };
  byId(mark).onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
}
for (const name of Object.keys(viewing)) byId(name).onclick = () => toggle(name);
byId("download").onclick = () => marks.download();
byId("help").onclick = COMMANDS["?"];
byId("widen").onclick = () => {
  byId("filter").value = "All";
  list.narrow();
  byId("scroller").focus();
};
byId("search").oninput = () => list.narrow();
byId("scroller").onscroll = () => list.draw();
addEventListener("resize", () => {
  list.drawnLines.clear();
  list.layOut();
  list.draw();
});
addEventListener("keydown", onKey);
addEventListener("storage", () => {
  marks.load();
  showTally();
  list.narrow();
});

viewer?.connect();
structures.connect();
objects.connect();
suspects.connect();
marks.load();
fillMenus();
showTally();
verdict.connect();
keyboard.connect();
bookmark.restore();
list.sort();
list.narrow();
