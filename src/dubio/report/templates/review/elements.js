// Text enters the page only as text nodes, so nothing in a case's name can become markup.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.filter(Boolean));
}

function figure(value) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 0.001 || size >= 1e6) return value.toExponential(1);
  if (size < 0.01) return value.toPrecision(2);
  return size < 1 ? value.toFixed(3) : size < 999.5 ? value.toPrecision(3) : value.toFixed(0);
}

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${100 * share}%`;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
