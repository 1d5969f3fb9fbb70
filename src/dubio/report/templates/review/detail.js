// The selected case: its reason, kinds of evidence, figures, scores and classes.

let caseShown = null;

function showCase(index) {
  byId("case").hidden = index === null;
  byId("nothing").hidden = index !== null;
  if (index === null) return byId("panes").classList.remove("enlarged");
  byId("name").textContent = cases.name[index];
  fill(byId("state"), badgeOf(index), hasSignOff && " ", decisionOf(index));
  showReason(index);
  showKinds(index);
  markLine.show(index);
  showFigures(index);
  if (data.classifier) showClassified(index);
  else showSegmented(index);
  showScores(index);
  if (index !== caseShown) scrollToTopOfCase();
  caseShown = index;
}

function showClassified(index) {
  classes.show(index);
  photos.show(index);
}

function showSegmented(index) {
  if (viewer) viewer.show(index);
  else showPictures(index);
  structures.show(index);
  objects.showOwn(index);
  showClasses((viewer?.pictureOf(index) ?? pictures.get(cases.name[index]))?.classes);
}

function scrollToTopOfCase() {
  for (const part of [byId("case"), byId("kept"), byId("structure-table")?.parentElement]) part?.scrollTo(0, 0);
  if (byId("case").getBoundingClientRect().top < 0) byId("case").scrollIntoView();
}

// In a narrow window the case is as long as it needs, and the whole page scrolls.
function scrollCase(screens) {
  const pane = byId("case").scrollHeight > byId("case").clientHeight ? byId("case") : document.scrollingElement;
  pane.scrollBy(0, 0.85 * screens * pane.clientHeight);
}

// A line for each clause, unless it goes on about the last. An invalid case's reason is not made of clauses.
function showReason(index) {
  const clauses = cases.invalid[index] ? [reasonOf(index)] : reasonOf(index).split(/(?<=; )(?!it )/);
  fill(byId("reason"), ...clauses.map((clause) => element("span", {}, clause)));
}

function kindStanding(pValue) {
  if (pValue === null) return ["lacking", "not judged"];
  if (pValue <= 0.05) return ["beyond", "stands out"];
  return pValue <= 0.1 ? ["outer", "borderline"] : ["usual", "ordinary"];
}

function showKinds(index) {
  const found = [...kinds].map(([column, title]) => [title, numberOf(column, index)]);
  byId("kinds").hidden = found.every(([, pValue]) => pValue === null);
  const items = found.map(([title, pValue]) => {
    const [standing, words] = kindStanding(pValue);
    const value = pValue !== null && element("span", {}, `p = ${figure(pValue)}`);
    return element("li", { class: standing }, element("strong", {}, title), ` ${words} `, value);
  });
  fill(byId("kinds"), ...items);
}

function showFigures(index) {
  const shown = (name) => numberOf(name, index) !== null && figure(numberOf(name, index));
  const valid = !cases.invalid[index];
  const expected = shown("expected_dice")
    ? `${shown("expected_dice")} (${shown("expected_dice_low") || "?"} to ${shown("expected_dice_high") || "?"})`
    : data.figures.expected_dice && cases.flagged[index] && "withheld";
  const entries = [
    ["Rank", count(index + 1)],
    ["Priority", shown("priority")],
    ["Novelty", shown("novelty")],
    ["p-value", shown("p_value")],
    ["Expected Dice", expected],
    ["Dice against truth", shown("dice")],
    [data.figures.truth_doubt, shown("truth_doubt")],
    ["Object F1", shown("object_f1")],
    ["Group", textOf("group", index)],
    ["Source", textOf("source", index)],
    ["Note", valid && textOf("note", index)],
  ].filter(([, value]) => value);
  fill(byId("figures"), ...entries.map(definition));
  fill(byId("kept"), ...keptOf(index).map(definition));
}

const definition = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));

const cell = (kind, ...content) => element("td", { class: kind }, ...content);
const headings = (...pairs) =>
  element("thead", {}, element("tr", {}, ...pairs.filter(Boolean).map(([kind, text]) => element("th", { class: kind }, text))));

// A classifier's scores mean trouble only when they are high.
const isHarmless = (score, value) => Boolean(data.classifier) && value < score.median;

// How far a value lies from the median, in units of the usual distance on that side.
function deviation(score, value) {
  const usual = value > score.median ? score.high - score.median : score.median - score.low;
  const beyond = value > score.max || value < score.min;
  const distance = Math.abs(value - score.median) / (usual || score.max - score.min || 1);
  return (isHarmless(score, value) ? -1 : 1) * (beyond + distance / (1 + distance));
}

function standing(score, value) {
  if (isHarmless(score, value)) return ["usual", ""];
  if (value > score.max) return ["beyond", "above all"];
  if (value < score.min) return ["beyond", "below all"];
  if (value > score.high) return ["outer", "high"];
  return value < score.low ? ["outer", "low"] : ["usual", ""];
}

function rangeStrip(score, value, kind) {
  const [least, most] = [Math.min(score.min, value), Math.max(score.max, value)];
  const at = (x) => (most > least ? (x - least) / (most - least) : 0.5);
  const part = (name, from, to) =>
    element("i", { class: name, style: `left: ${percent(at(from))};` + (to === undefined ? "" : `width: ${percent(at(to) - at(from))}`) });
  return element(
    "div",
    { class: "strip", title: `${sentence(data.against)}: ${figure(score.min)} to ${figure(score.max)}, median ${figure(score.median)}` },
    part("span", score.min, score.max),
    part("bulk", score.low, score.high),
    part("median", score.median),
    part(`dot ${kind}`, value),
  );
}

function showScores(index) {
  const rows = data.scores
    .map((score) => [score, numberOf(score.name, index)])
    .filter(([, value]) => value !== null)
    .sort((first, second) => deviation(...second) - deviation(...first))
    .map(([score, value]) => {
      const [kind, word] = standing(score, value);
      return element(
        "tr",
        {},
        cell("label", score.title !== score.name && `${score.title} `, element("code", {}, score.name)),
        cell("number", figure(value)),
        cell("number muted", figure(score.median)),
        cell("range", rangeStrip(score, value, kind)),
        cell(`word ${kind}`, word),
      );
    });
  byId("scores").hidden = !rows.length;
  fill(
    byId("scores"),
    headings(["", `Score, most ${data.classifier ? "suspicious" : "unusual"} first`], ["number", "Value"], ["number", "Usual"], ["range", sentence(data.against)], ["", ""]),
    element("tbody", {}, ...rows),
  );
}

function showClasses(classes) {
  byId("classes").hidden = !classes?.rows.length;
  if (!classes) return;
  const withDice = classes.rows.some((row) => row.dice !== null);
  const withMap = classes.rows.some((row) => row.mean !== null);
  const area = (share) => (share === 0 ? "missed" : share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
  const rows = classes.rows.map((row) =>
    element(
      "tr",
      {},
      cell("label", element("span", { title: row.name }, element("i", { class: "swatch", style: `background: ${row.colour ?? "none"}` }), row.name)),
      cell("number", area(row.share)),
      withMap && cell("number", figure(row.mean)),
      withDice && cell("number", figure(row.dice)),
    ),
  );
  fill(
    byId("classes"),
    classes.omitted && element("caption", {}, `and ${count(classes.omitted)} more`),
    headings(["", "Class"], ["number", "Share"], withMap && ["number", "Uncertainty"], withDice && ["number", "Dice"]),
    element("tbody", {}, ...rows),
  );
}
