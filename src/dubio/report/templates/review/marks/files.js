// Downloads marks.csv, and merges one into the page.

const markFiles = {
  mostBytes: 100e6,

  download() {
    // The byte-order mark tells Excel that the file is UTF-8.
    const address = URL.createObjectURL(new Blob(["\ufeff", markTable.text()], { type: "text/csv" }));
    element("a", { href: address, download: "marks.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  },

  async load(files) {
    const news = [];
    for (const file of files) {
      try {
        news.push(`${file.name}: ${this.merge(markTable.read(await this.textOf(file)))}`);
      } catch (error) {
        news.push(`Nothing was loaded from ${file.name}: ${error.message}`);
      }
    }
    markBar.tell(news.join(" "));
    markBar.show();
    list.refresh();
  },

  async textOf(file) {
    if (file.size > this.mostBytes) throw new Error("is too large for a table of marks. Choose a file that Download marks wrote.");
    const bytes = await file.arrayBuffer();
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new Error("is not UTF-8 text. Save it as CSV UTF-8.");
    }
  },

  // Says what became of them.
  merge({ found, unreadTimes }) {
    const known = new Set(marks.keys);
    const disputed = new Set(everyCase.filter((index) => marks.isDisputed(index)));
    const loaded = marks.add(found);
    const standing = new Set(marks.standing().map(markKey));
    markKeeper.save(loaded);
    marking.signAnew();

    const fateOf = (mark) => {
      if (!standing.has(markKey(mark))) return "older";
      return marks.caseOf(mark) === null ? "stray" : known.has(markKey(mark)) ? "known" : "added";
    };
    const fates = { added: 0, known: 0, older: 0, stray: 0 };
    for (const mark of loaded) fates[fateOf(mark)]++;
    const conflicts = everyCase.filter((index) => marks.isDisputed(index) && !disputed.has(index));
    const names = conflicts.slice(0, 3).map((index) => cases.name[index]).join(", ") + (conflicts.length > 3 ? ", …" : "");
    const sentences = [
      `${markCount(fates.added)} added.`,
      fates.known && `Here already: ${count(fates.known)}.`,
      fates.older && `Followed by a later mark of the same reviewer: ${count(fates.older)}.`,
      fates.stray && `On other cases or predictions, and kept for the next download: ${count(fates.stray)}.`,
      conflicts.length && `New disagreements: ${count(conflicts.length)} (${names}).`,
      unreadTimes.length && `Times such as "${unreadTimes[0].slice(0, 40)}" cannot be read, so any other mark by the same reviewer counts as later.`,
    ];
    return sentences.filter(Boolean).join(" ");
  },
};
