// Every mark that this page knows, by case. Marks are only ever added, so their order of arrival does not matter.

const marks = {
  keys: new Set(),
  // By the case's index. Marks that apply to no case here are grouped by their name and fingerprint.
  groups: new Map(),
  none: { standing: [], verdict: "", disputed: new Set() },
  // The cases by their names, as written and as a spreadsheet may have left them. Made when first needed.
  exact: null,
  named: null,

  // Gives them back, each with its case's own name and fingerprint if it is on one.
  add(given) {
    const changed = new Set();
    const placed = given.map((each) => {
      const index = this.caseOf(each);
      const mark = index === null ? each : { ...each, case: cases.name[index], fingerprint: cases.fingerprint[index] };
      const [key, place] = [markKey(mark), index ?? `${mark.fingerprint}\n${mark.case}`];
      if (this.keys.has(key)) return mark;
      this.keys.add(key);
      if (!this.groups.has(place)) this.groups.set(place, { all: [] });
      this.groups.get(place).all.push(mark);
      changed.add(this.groups.get(place));
      return mark;
    });
    for (const group of changed) {
      const standing = standingAmong(group.all);
      Object.assign(group, { standing, verdict: verdictOf(standing), disputed: disputedAmong(standing) });
    }
    return placed;
  },

  caseOf(mark) {
    const fitting = this.namesakes(mark.case).filter((index) => fingerprintsAgree(mark.fingerprint, cases.fingerprint[index]));
    return fitting.length === 1 ? fitting[0] : null;
  },

  // A mark on 7 is also on the case 007, if there is no case 7: a spreadsheet drops those zeros.
  namesakes(name) {
    this.exact ??= new Map(cases.name.map((each, index) => [each, index]));
    if (this.exact.has(name)) return [this.exact.get(name)];
    this.named ??= this.byLooseName();
    const seen = csv.asSeen(name);
    return this.named.get(`seen ${seen}`) ?? this.named.get(`number ${seen}`) ?? [];
  },

  byLooseName() {
    const named = new Map();
    for (const index of everyCase) {
      const seen = csv.asSeen(cases.name[index]);
      const keys = [`seen ${seen}`, ...(/^\d+$/.test(seen) ? [`number ${seen.replace(/^0+(?=.)/, "")}`] : [])];
      for (const key of keys) named.set(key, [...(named.get(key) ?? []), index]);
    }
    return named;
  },

  on(index) {
    return this.groups.get(index) ?? this.none;
  },

  // What the case counts as, by everyone's marks.
  of(index) {
    return this.on(index).verdict;
  },

  isDisputed(index) {
    return this.on(index).disputed.size > 0;
  },

  hasComment(index) {
    return this.on(index).standing.some((mark) => mark.comment);
  },

  isMine(mark, index) {
    return reviewer.made(mark) || earlierMarks.includes(mark, index);
  },

  mine(index, part = WHOLE_CASE) {
    return this.on(index).standing.filter((mark) => partOf(mark) === partOf(part) && this.isMine(mark, index));
  },

  myWord(index, part) {
    const said = this.mine(index, part).filter(saysSomething);
    const { mark = "", comment = "" } = said.find((each) => each.mark === "rejected") ?? said.at(-1) ?? {};
    return { mark, comment };
  },

  isMarkedByMe(index) {
    return Boolean(verdictOf(this.on(index).standing.filter((mark) => this.isMine(mark, index))));
  },

  standing() {
    return [...this.groups.values()].flatMap((group) => group.standing);
  },

  *strays() {
    for (const [place, group] of this.groups) if (typeof place === "string") yield group;
  },
};
