// Mouse, wheel and fingers on a pane.

// In CSS pixels: how far a click may stray, and how far a touchpad scrolls for one slice.
const [CLICK_SLACK, SCROLL_FOR_SLICE] = [4, 30];
// In milliseconds. Turns of the wheel that follow each other sooner are one gesture, and go where the first went.
const WHEEL_PAUSE = 350;

const wheel = { at: -Infinity, isOurs: false, rest: 0 };

function connectGestures(pane) {
  const { canvas } = pane;
  const held = new Map();
  let travelled = 0;
  // Where the crosshair was before each of the last two presses, since a double click must not move it.
  let points = [];
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    travelled = held.size ? Infinity : 0;
    points = [points.at(-1), sight.point];
    held.set(event.pointerId, event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    readout.follow(pane, event);
    const before = held.get(event.pointerId);
    if (!before) return;
    held.set(event.pointerId, event);
    const [right, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
    travelled += Math.hypot(right, down);
    const other = [...held.values()].find((each) => each !== event);
    if (other) pinch(pane, before, event, other);
    else if ((look.windowing && sight.image) || event.buttons === 2 || event.shiftKey) greys.drag(right, down);
    else if (pane.zoom > 1) pane.pan(right, down);
    else if (event.pointerType !== "touch") pointTo(pane, event);
    stage.draw();
  };
  canvas.onpointerup = (event) => {
    if (held.delete(event.pointerId) && travelled < CLICK_SLACK && event.button === 0) pointTo(pane, event);
    keyboard.toList();
  };
  canvas.onpointercancel = (event) => held.delete(event.pointerId);
  canvas.onpointerleave = () => readout.follow(null, null);
  canvas.ondblclick = () => {
    stage.moveTo(points[0] ?? sight.point);
    stage.enlarge(pane);
  };
  canvas.addEventListener("wheel", (event) => onWheel(pane, event), { passive: false });
  if (pane.caption) pane.caption.onclick = () => stage.enlarge(pane);
}

function pointTo(pane, event) {
  const point = pane.pointAt(event);
  if (!point) return;
  readout.isPinned = true;
  stage.moveTo(point);
}

function pinch(pane, before, now, other) {
  const apart = (finger) => Math.max(1, Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY));
  pane.zoomTo((pane.zoom * apart(now)) / apart(before), { clientX: (now.clientX + other.clientX) / 2, clientY: (now.clientY + other.clientY) / 2 });
  pane.pan((now.clientX - before.clientX) / 2, (now.clientY - before.clientY) / 2);
}

// The page keeps a gesture that began beside the pictures, and gets one for which the pane has no use.
function onWheel(pane, event) {
  const turned = event.deltaY * (event.deltaMode ? SCROLL_FOR_SLICE : 1);
  const isPinch = event.ctrlKey || event.metaKey;
  const zooms = isPinch || !sight.isVolume;
  if (event.timeStamp - wheel.at > WHEEL_PAUSE) {
    const { across } = pane.plane;
    const isAtEnd = zooms ? turned > 0 && pane.zoom === 1 : sight.point[across] === (turned > 0 ? sight.shape[across] - 1 : 0);
    Object.assign(wheel, { isOurs: turned !== 0 && !isAtEnd, rest: 0 });
  }
  if (!wheel.isOurs && !isPinch) return;
  event.preventDefault();
  if (zooms) {
    pane.zoomTo(pane.zoom * Math.exp(-clamp(turned * (isPinch ? 0.01 : 0.003), -0.3, 0.3)), event);
    return stage.draw();
  }
  wheel.rest += turned;
  if (Math.abs(wheel.rest) < SCROLL_FOR_SLICE) return;
  stage.step(Math.sign(wheel.rest), pane.plane);
  wheel.rest = 0;
}

function noteWheel(event) {
  Object.assign(wheel, { at: event.timeStamp, isOurs: event.defaultPrevented });
}
