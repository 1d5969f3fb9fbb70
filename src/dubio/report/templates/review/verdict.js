// Folds a long verdict to its first lines, so that it leaves room for the list, and opens the breakdown.

const verdict = {
  isOpen: false,

  connect() {
    if (byId("breakdown")) byId("show-breakdown").onclick = () => this.showBreakdown();
    if (!byId("unfold")) return;
    byId("unfold").onclick = () => {
      this.isOpen = !this.isOpen;
      this.fold();
      list.moveTo(list.position());
    };
    addEventListener("resize", () => this.fold());
    this.fold();
  },

  fold() {
    const findings = byId("findings");
    findings.className = this.isOpen ? "open" : "folded";
    const text = findings.firstElementChild;
    byId("unfold").hidden = !this.isOpen && text.scrollHeight <= text.clientHeight + 1;
    byId("unfold").textContent = this.isOpen ? "Show less" : "… Read all";
    byId("unfold").setAttribute("aria-expanded", this.isOpen);
  },

  showBreakdown() {
    byId("breakdown").showModal();
  },
};
