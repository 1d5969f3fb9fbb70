// Image, outline and uncertainty, side by side. A mask alone has no uncertainty, and its truth takes that place.

const viewing = { zoom: false, truth: false, brighten: false, enlarge: false };

function showPictures(index) {
  const picture = pictures.get(cases.name[index]);
  const drawn = Boolean(picture?.frames);
  byId("pictures").hidden = !drawn;
  byId("no-picture").hidden = drawn || Boolean(cases.invalid[index]);
  byId("no-picture").textContent = picture?.error ? `The pictures could not be made. ${picture.error}` : data.whyNoPicture;
  byId("panes").classList.toggle("enlarged", viewing.enlarge && drawn);
  strip.show(drawn ? picture : null);
  if (!drawn) return;

  const frame = picture.frames[viewing.zoom ? 1 : 0];
  const showsTruth = frame.heat && frame.truth && (viewing.truth || !frame.outline);
  const outline = showsTruth ? frame.truth : frame.outline;
  const image = () => frame.image && layer(frame.image, "image", frame.coarse, viewing.brighten ? frame.gain : 1);
  const outlineName = showsTruth ? "True outline" : "Predicted outline";
  const scale = element("span", { class: "scale" }, "0", element("i", {}), "1");
  fill(
    byId("panels"),
    frame.image && panel(frame, ["Image", frame.window && element("span", {}, frame.window)], image()),
    outline && panel(frame, [outlineName], image(), layer(outline, outlineName)),
    frame.heat && panel(frame, ["Uncertainty", scale], layer(frame.heat, "uncertainty", frame.coarse)),
    !frame.heat && frame.truth && panel(frame, ["True outline"], image(), layer(frame.truth, "True outline")),
  );
  const place = frame.boxElsewhere ? picture.place.replace("The box marks", "In another slice, the box marks") : picture.place;
  fill(byId("place"), picture.structure && element("strong", {}, `${picture.structure} `), `${place} ${picture.noImage}`);
  byId("truth").hidden = !(frame.heat && frame.truth && frame.outline);
  byId("zoom").title = `Look closer at the ${frame.patch || frame.boxElsewhere ? "box" : "predicted foreground"}`;
  byId("brighten").hidden = frame.gain < 1.15;
  for (const [name, on] of Object.entries(viewing)) byId(name).setAttribute("aria-pressed", on);
}

// `source` is a picture's address, or a function that draws it and gives that.
function layer(source, description, coarse = false, gain = 1) {
  const address = typeof source === "function" ? source() : source;
  const made = element("img", { src: address, alt: description, class: coarse ? "coarse" : "" });
  if (gain !== 1) made.style.filter = `brightness(${gain})`;
  return made;
}

function patchBox(place) {
  const patch = element("div", { class: Math.max(place.width, place.height) < 0.06 ? "patch tiny" : "patch" });
  for (const [side, share] of Object.entries(place)) patch.style[side] = percent(share);
  return patch;
}

// Shows where a structure of the legend lies in the pictures. With no `spot`, it only takes the last one away.
function pointAt(spot, name) {
  for (const earlier of document.querySelectorAll(".spot")) earlier.remove();
  if (!spot) return;
  const [top, left, height, width] = spot.map(percent);
  for (const stack of byId("panels").querySelectorAll(".stack")) {
    stack.append(element("div", { class: "spot", title: name, style: `top: ${top}; left: ${left}; height: ${height}; width: ${width}` }));
  }
}

function panel(frame, caption, ...layers) {
  const stack = element("div", { class: "stack" }, ...layers, frame.patch && patchBox(frame.patch));
  stack.onclick = () => toggle("zoom");
  // A strip one pixel wide still gets some room.
  const aspect = Math.min(Math.max(frame.aspect, 1 / 8), 8);
  return element("figure", { style: `--aspect: ${aspect}` }, element("figcaption", {}, ...caption), stack);
}

function toggle(name) {
  viewing[name] = !viewing[name];
  list.moveTo(list.position());
}
