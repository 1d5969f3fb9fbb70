// A case is its position in the ranked list, from 0.

const data = JSON.parse(byId("data").textContent);
const cases = data.cases;
const everyCase = cases.name.map((_, index) => index);
const pictures = new Map(data.pictures);
// What each kind of evidence is called, by the column of its p-value.
const kinds = new Map(data.kinds);

const numberOf = (column, index) => cases.numbers[column]?.[index] ?? null;

function textOf(column, index) {
  const coded = cases.texts[column];
  return coded ? coded.distinct[coded.codes[index]] : "";
}

function badgeOf(index) {
  if (cases.invalid[index]) return element("span", { class: "badge invalid" }, "invalid");
  return cases.flagged[index] ? element("span", { class: "badge flagged" }, "flagged") : null;
}

// An invalid case's reason begins with a file name, whose spelling must stay.
const reasonOf = (index) => (cases.invalid[index] ? textOf("reason", index) : sentence(textOf("reason", index)));
