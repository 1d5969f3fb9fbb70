// The one field for comments. It shows that on the selected case, and is lent to a structure on request.

const commenting = {
  field: byId("comment"),
  // While the field has the focus: the case and part that it is about, and the text as last saved.
  about: null,

  open(part = WHOLE_CASE) {
    if (list.selected === null) return;
    this.close();
    const text = marks.myWord(list.selected, part).comment;
    this.about = { index: list.selected, part, text };
    this.field.value = text;
    this.label(part);
    // The line sticks to the top while it has the focus, so the pane need not scroll.
    this.field.focus({ preventScroll: true });
  },

  label(part) {
    byId("comment-on").textContent = part.structure;
    this.field.setAttribute("aria-label", `Your comment on ${part.structure || "this case"}`);
  },

  save() {
    const comment = wellFormed(this.field.value.trim());
    if (!this.about || comment === this.about.text.trim()) return;
    this.about.text = comment;
    marking.say(this.about.index, this.about.part, { comment });
  },

  close() {
    this.save();
    this.about = null;
    this.label(WHOLE_CASE);
  },

  show(index) {
    if (this.about?.index === index) return;
    if (this.about) {
      this.close();
      this.field.blur();
    }
    this.field.value = marks.myWord(index).comment;
  },

  connect() {
    this.field.onfocus = () => (this.about ??= { index: list.selected, part: WHOLE_CASE, text: this.field.value });
    this.field.onblur = () => {
      // Only the window has lost the focus.
      if (document.activeElement === this.field) return this.save();
      this.close();
      this.show(list.selected);
    };
    this.field.onkeydown = (event) => {
      if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") this.field.value = this.about.text;
      keyboard.toList();
    };
  },
};
