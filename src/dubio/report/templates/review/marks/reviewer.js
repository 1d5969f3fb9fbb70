// Who is marking. Each browser has an id of its own, so two people who type no name never replace each other's marks.

const reviewer = {
  item: "dubio-reviewer",
  id: `r${randomHex(6)}`,
  name: "",
  // What this person's marks were signed with before.
  formerly: [],
  // Who marked here until another name was typed. That may have been the same person, who corrected it.
  before: null,

  recall() {
    const { id, name, formerly } = markStorage.get(this.item) ?? this;
    Object.assign(this, { id, name, formerly });
  },

  remember() {
    markStorage.set(this.item, { id: this.id, name: this.name, formerly: this.formerly });
  },

  signature() {
    return { reviewer: this.name || `Unnamed ${this.id.slice(1, 7)}`, reviewer_id: this.id };
  },

  made(mark) {
    return mark.reviewer_id === this.id || (this.name !== "" && mark.reviewer === this.name);
  },

  hasOldSignature(mark) {
    return mark.reviewer_id === this.id && mark.reviewer !== this.signature().reviewer && this.formerly.includes(mark.reviewer);
  },

  // A first name is that of whoever has marked so far. Any other is the next person's.
  rename(name) {
    if (this.name) {
      this.before = { id: this.id, name: this.name, formerly: this.formerly };
      Object.assign(this, { id: `r${randomHex(6)}`, name, formerly: [] });
    } else {
      Object.assign(this, { name, formerly: [...this.formerly, this.signature().reviewer] });
    }
    this.remember();
  },

  takeOver() {
    const { id, name, formerly } = this.before;
    Object.assign(this, { id, formerly: [...formerly, name], before: null });
    this.remember();
  },
};
