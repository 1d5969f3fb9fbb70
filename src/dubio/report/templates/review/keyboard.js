// Says whether a key is the page's own, or belongs to what has the focus: the search, a menu or the case pane.

const SCROLLING_KEYS = ["arrowdown", "arrowup", "pagedown", "pageup", "home", "end"];
// In milliseconds. For so long, a menu takes a letter as more of the same word.
const TYPING_PAUSE = 1000;

const keyboard = {
  // Of the menu that has the focus.
  hasChosen: false,
  typed: "",
  typedAt: 0,

  // Passes the focus to the list where the key ends the work in the search or a menu.
  claims(event) {
    const [key, target] = [event.key.toLowerCase(), event.target];
    if (target === byId("search")) {
      const leaves = !event.isComposing && ["enter", "arrowdown", "arrowup"].includes(key);
      if (leaves) this.toList();
      return leaves;
    }
    if (key === "escape") this.toList();
    if (target.matches("#viewer input[type=number]")) {
      if (key === "enter") this.toList();
      return false;
    }
    if (target.matches("select")) return this.claimsFromMenu(target, key, event.timeStamp);
    if (key === " ") return !target.matches("button, input, summary");
    const scrolls = target.closest("#case") || target.matches("#cautions, #findings p, #overview");
    return !(scrolls && SCROLLING_KEYS.includes(key));
  },

  // Letters choose in a menu until it has a choice. Then they are commands, but for the a of a typed "flagged".
  claimsFromMenu(menu, key, time) {
    if (key in SLICE_STEPS && (viewer || strip?.slices().length)) {
      this.toList();
      return true;
    }
    if (key.length > 1) return false;
    const before = time - this.typedAt < TYPING_PAUSE ? this.typed : "";
    const spellsOption = [...menu.options].some((option) => option.text.toLowerCase().startsWith(before + key));
    const goesOn = before && (spellsOption || before.endsWith(key));
    if (this.hasChosen && !goesOn && (key in COMMANDS || key in STEPS)) {
      this.toList();
      return true;
    }
    [this.typed, this.typedAt] = [before + key, time];
    return false;
  },

  // A hidden list takes no focus, and then the page has it.
  toList() {
    document.activeElement.blur();
    byId("scroller").focus({ preventScroll: true });
  },

  connect() {
    for (const menu of document.querySelectorAll("#list select")) {
      let byPointer = false;
      menu.addEventListener("pointerdown", () => (byPointer = this.hasChosen = true));
      menu.addEventListener("blur", () => {
        byPointer = this.hasChosen = false;
        this.typed = "";
      });
      menu.addEventListener("change", () => {
        this.hasChosen = true;
        if (byPointer) this.toList();
      });
    }
    // After a click on a button or a picture the arrows still step, and Space does not press Accept again.
    byId("case").addEventListener("click", (event) => {
      if (event.detail && event.target.closest("button, .stack, #profile, #viewer :is(canvas, [type=range]), #structures tr[data-label]")) this.toList();
    });
  },
};
