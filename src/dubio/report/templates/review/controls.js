// Connects buttons and keys, and opens the first case.

function markSelected(mark) {
  if (list.selected === null) return;
  const [position, passes] = [list.position(), FILTERS[byId("filter").value]];
  if (mark) marking.say(list.selected, WHOLE_CASE, { mark });
  else marking.unmark(list.selected);
  // Other reviewers may have marked the next cases since the list was drawn.
  if (mark || !passes(list.selected)) list.selected = list.shown.slice(position + 1).find(passes) ?? list.shown.findLast(passes);
  list.narrow();
}

function comment(event) {
  if (event.shiftKey && marking.steps.length) list.goBackTo(marking.steps.at(-1).index);
  commenting.open();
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
  c: comment,
  m: () => markLine.toggle(),
  ...(data.classifier ? { s: () => toggle("smooth") } : { z: () => toggle("zoom"), t: () => toggle("truth") }),
  b: () => toggle("brighten"),
  e: () => toggle("enlarge"),
  o: () => objects?.open(),
  ...(byId("breakdown") ? { d: () => verdict.showBreakdown() } : {}),
  "/": () => {
    // A hidden search takes no focus, and what is typed next would run as commands.
    if (viewing.enlarge) toggle("enlarge");
    byId("search").select();
  },
  "?": () => byId("guide").showModal(),
};

function onKey(event) {
  if (document.querySelector("dialog[open]") || [byId("comment"), byId("reviewer")].includes(event.target)) return;
  const key = event.key.toLowerCase();
  if ((event.ctrlKey || event.metaKey) && key === "z" && !event.shiftKey && !event.altKey && event.target !== byId("search")) {
    event.preventDefault();
    return event.repeat || marking.undo();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !keyboard.claims(event)) return;
  if (key === " ") {
    event.preventDefault();
    return scrollCase(event.shiftKey ? -1 : 1);
  }
  if (viewer?.takesKey(event)) return event.preventDefault();
  if (key in SLICE_STEPS && strip?.slices().length && list.selected !== null) {
    event.preventDefault();
    return strip.goTo(strip.place + SLICE_STEPS[key]);
  }
  // A key held down may run through the list, but must not mark all that it passes.
  const action = STEPS[key] ?? (event.repeat ? null : COMMANDS[key]);
  if (!action) return;
  event.preventDefault();
  action(event);
}

function fillMenus() {
  const absent = { Flagged: !data.canFlag, "Not flagged": !data.canFlag, Invalid: !cases.invalid.includes(1) };
  fill(byId("filter"), ...Object.keys(FILTERS).map((name) => !absent[name] && element("option", {}, name)));
  if (isPartlySignedOff()) byId("filter").value = "To review";
  const figures = ["dice", "expected_dice", "truth_doubt", "object_f1", "novelty", ...kinds.keys()];
  const extras = [
    ...figures.filter((name) => data.figures[name]).map((name) => [name, data.figures[name]]),
    ...data.scores.map((score) => [score.name, score.name]),
  ];
  fill(byId("extra"), ...extras.map(([value, label]) => element("option", { value }, label)));
  byId("extra").hidden = !extras.length;
  for (const menu of [byId("filter"), byId("extra")]) menu.onchange = () => list.refresh();
}

for (const mark of ["accepted", "rejected"]) {
  // The second click of a double click, like a held Enter, would mark a case that nobody has seen.
  byId(mark).onclick = (event) => {
    if (event.detail <= 1) markSelected(marks.myWord(list.selected).mark === mark ? "" : mark);
  };
  byId(mark).onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
}
for (const name of Object.keys(viewing)) byId(name).onclick = () => toggle(name);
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

viewer?.connect();
classes?.connect();
structures?.connect();
objects?.connect();
suspects.connect();
markBar.connect();
fillMenus();
markBar.show();
verdict.connect();
keyboard.connect();
bookmark.restore();
list.sort();
list.narrow();
