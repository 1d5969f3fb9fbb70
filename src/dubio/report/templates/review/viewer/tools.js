// The viewer's buttons and keys.

const ZOOM_STEP = 1.5;
const LAYER_OF_SWITCH = { prediction: "labels", truth: "truth", heat: "uncertainty" };

function switchLayer(name) {
  look[name] = look.bare || !look[name];
  look.bare = false;
}

// By the id of the button, less "viewer-": its keys, and what it does. Some have no button, or no key.
const TOOLS = {
  prediction: [["p"], () => switchLayer("prediction")],
  truth: [["t"], () => switchLayer("truth")],
  heat: [["h"], () => switchLayer("heat")],
  bare: [["i"], () => (look.bare = !look.bare)],
  alone: [["s"], () => legend.toggleAlone()],
  close: [["z"], () => stage.toggleCloseUp()],
  in: [["+", "="], () => stage.zoomBy(ZOOM_STEP)],
  out: [["-", "_"], () => stage.zoomBy(1 / ZOOM_STEP)],
  before: [["arrowleft"], (event) => stage.step(event.shiftKey ? -10 : -1)],
  after: [["arrowright"], (event) => stage.step(event.shiftKey ? 10 : 1)],
  plane: [["v"], () => stage.nextPlane()],
  next: [["n"], (event) => (cells.page?.total ? cells : legend).step(event.shiftKey ? -1 : 1)],
  brighten: [["b"], () => greys.fitOrReset(stage.main)],
  windowing: [["w"], () => (look.windowing = !look.windowing)],
};
const REPEATING = ["in", "out", "before", "after"];

const tools = {
  use(name, event) {
    if (!stage.main) return;
    TOOLS[name][1](event);
    stage.draw();
  },

  takesKey(event) {
    const key = event.key.toLowerCase();
    const name = Object.keys(TOOLS).find((each) => TOOLS[each][0].includes(key));
    if (!name || (key in SLICE_STEPS && event.target.matches("input"))) return false;
    if (!event.repeat || REPEATING.includes(name)) this.use(name, event);
    return true;
  },

  fit() {
    for (const [name, layer] of Object.entries(LAYER_OF_SWITCH)) byId(`viewer-${name}`).hidden = !sight.has(layer);
    byId("viewer-scale").hidden = !sight.has("uncertainty");
    byId("viewer-slices").hidden = !sight.isVolume;
  },

  show() {
    for (const name of Object.keys(LAYER_OF_SWITCH)) press(`viewer-${name}`, look[name] && !look.bare);
    press("viewer-alone", Boolean(sight) && aloneLabel() !== null);
    press("viewer-close", stage.main?.zoom > 1);
    press("viewer-windowing", look.windowing);
    press("viewer-enlarge", viewing.enlarge);
    byId("viewer-opacity").value = look.opacity;
    byId("viewer-panes").classList.toggle("windowing", look.windowing && Boolean(sight?.image));
  },

  connect() {
    for (const name of Object.keys(TOOLS)) byId(`viewer-${name}`)?.addEventListener("click", (event) => this.use(name, event));
    byId("viewer-enlarge").onclick = () => toggle("enlarge");
    byId("viewer-opacity").oninput = ({ target }) => {
      Object.assign(look, { opacity: Number(target.value), heat: true, bare: false });
      stage.draw();
    };
  },
};
