// What a reviewer does to marks, and undoing it. Each change is a new mark that follows the earlier one.

const marking = {
  // For each step: its case, what it said, and the marks that would take it back.
  steps: [],

  // `change` is a new mark or comment, and the other of the two stays.
  say(index, part, change) {
    reviewer.recall();
    const [before, own] = [marks.myWord(index, part), marks.mine(index, part).filter(saysSomething)];
    const word = { ...before, ...change };
    if (word.mark === before.mark && word.comment === before.comment && own.length <= 1) return;
    reviewer.remember();
    const about = { case: cases.name[index], fingerprint: cases.fingerprint[index], label: part.label, structure: part.structure };
    const unsigned = own.filter((mark) => !reviewer.made(mark));
    this.step(index, [{ ...about, ...word, ...reviewer.signature() }, ...unsigned.map(this.withdrawal)]);
  },

  // With no mark of one's own to remove, it takes those that nobody has signed.
  unmark(index) {
    if (marks.myWord(index).mark) return this.say(index, WHOLE_CASE, { mark: "" });
    const unsigned = marks.on(index).standing.filter((each) => each.mark && !each.structure && !each.reviewer);
    if (unsigned.length) this.step(index, unsigned.map(this.withdrawal));
  },

  withdraw(index, mark) {
    this.step(index, [this.withdrawal(mark)]);
  },

  withdrawal: (mark) => ({ ...mark, mark: "", comment: "" }),

  step(index, words) {
    const back = words.flatMap((word) => {
      const replaced = this.replacedBy(word, index);
      return replaced.length ? replaced : [this.withdrawal(word)];
    });
    this.steps.push({ index, words, back });
    this.write(index, words);
  },

  replacedBy(word, index) {
    return marks.on(index).standing.filter((mark) => partOf(mark) === partOf(word) && sameReviewer(mark, word));
  },

  write(index, words) {
    const latest = words.flatMap((word) => this.replacedBy(word, index)).map((mark) => mark.time).sort().at(-1);
    const time = timeAfter(latest);
    const signed = (word) => (reviewer.made(word) ? reviewer.signature() : {});
    markKeeper.save(marks.add(words.map((word) => ({ ...word, ...signed(word), time }))));
    markBar.show();
  },

  undo() {
    if (!this.steps.length) return;
    const { index, words, back } = this.steps.pop();
    const stands = (word) => this.replacedBy(word, index).some((each) => each.mark === word.mark && each.comment === word.comment);
    if (words.every(stands)) {
      this.write(index, back);
    } else {
      markBar.tell(`Not undone: the mark on ${cases.name[index]} has since been changed in another page, or by a loaded file.`);
      markBar.show();
    }
    list.goBackTo(index);
  },

  // Puts the reviewer's name on the marks made before it was typed. They keep their time, but for a millisecond.
  signAnew() {
    if (!reviewer.formerly.length) return;
    const old = marks.standing().filter((mark) => reviewer.hasOldSignature(mark));
    markKeeper.save(marks.add(old.map((mark) => ({ ...mark, ...reviewer.signature(), time: timeAfter(mark.time, 0) }))));
  },
};

// Half of a surrogate pair, which a field's limit can leave, is no text to the server.
const wellFormed = (text) => new TextDecoder().decode(new TextEncoder().encode(text));
