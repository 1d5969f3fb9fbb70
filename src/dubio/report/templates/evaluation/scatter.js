"use strict";
const scatter = JSON.parse(document.getElementById("scatter-data").textContent);
const pickers = ["scatter-x", "scatter-y"].map((id) => document.getElementById(id));
const [LEFT, TOP, RIGHT, BOTTOM] = [52, 8, 346, 244];

function add(parent, tag, attributes = {}, text = "") {
  const inChart = tag === "svg" || parent instanceof SVGElement;
  const node = inChart ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// One range for all data sets, so that their panels can be compared.
function scale(axis, from, to) {
  const values = scatter.sets.flatMap((set) => set.values[axis]).filter((value) => value !== null);
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  // A monitor's novelty spans many orders of magnitude.
  const stretched = /^(novelty|gmm_...)$/.test(scatter.axes[axis]);
  const warp = stretched ? Math.asinh : (value) => value;
  const margin = (warp(high) - warp(low)) / 30 || Math.abs(warp(high)) / 10 || 1;
  [low, high] = [warp(low) - margin, warp(high) + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((each) => (high - low) / (power * each) <= 7);
  let ticks = Array.from({ length: 8 }, (_, index) => (Math.ceil(low / step) + index) * step).filter((t) => t <= high);
  if (stretched) ticks = ticks.map((tick) => Number(Math.sinh(tick).toPrecision(1)));
  const place = (value) => from + ((to - from) * (warp(value) - low)) / (high - low);
  return { place, ticks: ticks.filter((tick) => warp(tick) >= low && warp(tick) <= high) };
}

function label(value) {
  return Math.abs(value) >= 1e5 ? value.toExponential(1) : String(Number(value.toPrecision(6)));
}

function draw() {
  const [across, up] = pickers.map((picker) => picker.selectedIndex);
  const [x, y] = [scale(across, LEFT, RIGHT), scale(up, BOTTOM, TOP)];
  const panels = document.getElementById("scatter");
  panels.replaceChildren();
  const datasets = new Set(scatter.sets.map((set) => set.dataset));
  for (const dataset of datasets) {
    const figure = add(panels, "figure");
    add(figure, "h3", {}, datasets.size > 1 ? dataset : "");
    const chart = add(figure, "svg", { class: "chart", viewBox: "0 0 360 280", role: "img", "aria-label": dataset });
    const legend = add(figure, "div", { class: "legend" });
    for (const tick of x.ticks) {
      add(chart, "path", { class: "rule", d: `M${x.place(tick)} ${TOP}V${BOTTOM}` });
      add(chart, "text", { x: x.place(tick), y: BOTTOM + 14, "text-anchor": "middle" }, label(tick));
    }
    for (const tick of y.ticks) {
      add(chart, "path", { class: "rule", d: `M${LEFT} ${y.place(tick)}H${RIGHT}` });
      add(chart, "text", { x: LEFT - 5, y: y.place(tick) + 4, "text-anchor": "end" }, label(tick));
    }
    add(chart, "text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 30, "text-anchor": "middle" }, scatter.axes[across]);
    const upright = `translate(10 ${(TOP + BOTTOM) / 2}) rotate(-90)`;
    add(chart, "text", { transform: upright, "text-anchor": "middle" }, scatter.axes[up]);
    for (const set of scatter.sets.filter((each) => each.dataset === dataset)) {
      const key = add(legend, "span");
      add(key, "i", { class: "area", style: `color:${set.colour}` });
      key.append(set.split);
      legend.append(" ");
      set.cases.forEach((name, index) => {
        const [a, b] = [set.values[across][index], set.values[up][index]];
        if (a === null || b === null) return;
        const dot = add(chart, "circle", { cx: x.place(a), cy: y.place(b), r: 2.2, fill: set.colour, opacity: 0.65 });
        add(dot, "title", {}, `${name} (${set.split}): ${a}, ${b}`);
      });
    }
  }
}

pickers.forEach((picker, index) => {
  for (const axis of scatter.axes) add(picker, "option", {}, axis);
  picker.selectedIndex = scatter.axes.indexOf(scatter.start[index]);
  picker.addEventListener("change", draw);
});
draw();
