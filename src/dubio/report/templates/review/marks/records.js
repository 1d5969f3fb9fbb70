// A mark is one reviewer's word on a case or on one of its structures. table/marks.py has the same rules.

const MARK_FIELDS = ["case", "fingerprint", "label", "structure", "mark", "reviewer", "reviewer_id", "time", "comment"];
const LONGEST_MARK_FIELD = 10000;
const WHOLE_CASE = { label: "", structure: "" };

const markFrom = (row) => Object.fromEntries(MARK_FIELDS.map((field, place) => [field, row[place]]));
const markRow = (mark) => MARK_FIELDS.map((field) => mark[field]);
const markKey = (mark) => JSON.stringify(markRow(mark));
// Empty for the whole case.
const partOf = (mark) => mark.structure && (mark.label || mark.structure);
const saysSomething = (mark) => Boolean(mark.mark || mark.comment);
// Unsigned marks that differ may be two people's, so neither may replace the other.
function unsignedId(word, comment = "") {
  const checksum = [...comment].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return `unsigned-${word}${checksum || ""}`;
}

// Two marks are one reviewer's if they share the name or the id.
const voicesOf = (mark) => [mark.reviewer && `name ${mark.reviewer}`, mark.reviewer_id && `id ${mark.reviewer_id}`].filter(Boolean);
const sameReviewer = (one, other) => voicesOf(one).some((voice) => voicesOf(other).includes(voice));

// Of one case's marks, each reviewer's latest on each part. Those of the same time all stand.
function standingAmong(given) {
  const keysOf = (mark) => voicesOf(mark).map((voice) => `${partOf(mark)}\n${voice}`);
  const latest = new Map();
  for (const mark of given) {
    for (const key of keysOf(mark)) if (!(latest.get(key) > mark.time)) latest.set(key, mark.time);
  }
  return given.filter((mark) => keysOf(mark).every((key) => latest.get(key) === mark.time));
}

function verdictOf(standing) {
  if (standing.some((each) => each.mark === "rejected")) return "rejected";
  return standing.some((each) => each.mark === "accepted" && !each.structure) ? "accepted" : "";
}

// The marks that contradict another. To accept a case whole contradicts another reviewer's rejection of any of it.
function disputedAmong(standing) {
  const rejections = standing.filter((each) => each.mark === "rejected");
  const disputed = new Set();
  for (const acceptance of standing.filter((each) => each.mark === "accepted")) {
    const isWholehearted = !acceptance.structure && !rejections.some((each) => sameReviewer(each, acceptance));
    for (const rejection of rejections) {
      if (isWholehearted || partOf(rejection) === partOf(acceptance)) disputed.add(acceptance).add(rejection);
    }
  }
  return disputed;
}

// As in table/fingerprints.py.
function fingerprintsAgree(one, other) {
  for (const letter of "mu") {
    const [ours, theirs] = [one, other].map((each) => each.split(/\s+/).findLast((part) => part[0] === letter));
    if (ours && theirs && !(ours === "m0" && theirs === "m0")) return ours === theirs;
  }
  return true;
}

// Later than `time`, even if this machine's clock is behind the one that wrote it.
const timeAfter = (time, now = Date.now()) => new Date(Math.max(now, time ? Date.parse(time) + 1 : 0)).toISOString();
const randomHex = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");
const markCount = (number) => `${count(number)} ${number === 1 ? "mark" : "marks"}`;
