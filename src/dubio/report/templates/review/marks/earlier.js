// Marks that earlier releases left in this browser: one word for a case, with no reviewer and no time.

// A mark holds wherever the scores that it shares with the page agree: it outlives a review with more or fewer
// scores, but passes to no other prediction. A mask alone has no scores, so a digest of its shape stands in.
const markScores = {
  names: Object.keys(cases.numbers).filter((name) => !(name in data.figures)),

  of(index) {
    const known = this.names.filter((name) => numberOf(name, index) !== null);
    const pairs = known.map((name) => [name, Number(numberOf(name, index).toPrecision(4))]);
    return Object.fromEntries(cases.mask[index] ? [...pairs, ["shape.digest", cases.mask[index]]] : pairs);
  },

  fit(scores, index) {
    const ours = this.of(index);
    const shared = Object.keys(ours).filter((name) => Object.hasOwn(scores, name));
    // An invalid case has no scores, and is known by its name alone.
    if (!shared.length) return !Object.keys({ ...ours, ...scores }).length;
    // Scores have four digits, and the last can differ between machines.
    const agree = (now, then) => (typeof now === "string" ? now === then : Math.abs(now - then) <= 1.001e-3 * Math.abs(now));
    return shared.every((name) => agree(ours[name], scores[name]));
  },
};

const earlierMarks = {
  // Each item is a list of entries with a mark and scores.
  prefix: "dubio-marks:",
  // Each item is a mark, as plain text.
  prefixOfVersion1: "dubio-mark:",
  words: new Map(),

  // They are the same marks as the rows of a marks.csv that those releases wrote.
  read(keys) {
    for (const index of everyCase) {
      const word = this.wordOn(index, keys);
      if (["accepted", "rejected"].includes(word)) this.words.set(index, word);
    }
    return [...this.words].map(([index, word]) => markFrom([cases.name[index], "", "", "", word, "", unsignedId(word), "", ""]));
  },

  wordOn(index, keys) {
    const key = this.prefix + cases.key[index];
    const entries = (keys.has(key) && markStorage.get(key)) || [];
    const entry = entries.findLast((each) => markScores.fit(each.scores, index));
    if (entry) return entry.mark;
    const oldest = cases.earlierKeys.map((each) => this.prefixOfVersion1 + each[index]).find((each) => keys.has(each));
    const mark = oldest && markStorage.text(oldest);
    // Stored with its scores, a mark of dubio 1.0 holds in later reviews too.
    if (mark) markStorage.set(key, [...entries, { mark, scores: markScores.of(index) }]);
    return mark;
  },

  includes(mark, index) {
    return this.words.has(index) && !mark.structure && mark.reviewer_id === unsignedId(this.words.get(index));
  },
};
