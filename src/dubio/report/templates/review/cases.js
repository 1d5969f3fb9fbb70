// A case is its position in the ranked list, from 0.

const data = JSON.parse(byId("data").textContent);
const cases = data.cases;
const everyCase = cases.name.map((_, index) => index);
const pictures = new Map(data.pictures);
// What each kind of evidence is called, by the column of its p-value.
const kinds = new Map(data.kinds);

const numberOf = (column, index) => cases.numbers[column]?.[index] ?? null;

const decoded = (coded, row) => (coded ? coded.distinct[coded.codes[row]] : "");
const textOf = (column, index) => decoded(cases.texts[column], index);
// The name and value of each of a user's own columns that the case has.
const keptOf = (index) => cases.kept.map(([name, coded]) => [name, decoded(coded, index)]).filter(([, value]) => value);

function badgeOf(index) {
  if (cases.invalid[index]) return element("span", { class: "badge invalid" }, "invalid");
  return cases.flagged[index] ? element("span", { class: "badge flagged" }, "flagged") : null;
}

// A reason may begin with the name of a structure or, in an invalid case, of a file. Their spelling must stay.
function reasonOf(index) {
  const [reason, worst] = [textOf("reason", index), textOf("worst_structure", index)];
  const isName = (worst && reason.startsWith(worst)) || /^\S*[_\d]/.test(reason);
  return cases.invalid[index] || isName ? reason : sentence(reason);
}
