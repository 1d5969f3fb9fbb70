// marks.csv, to and from marks. sources/mark_tables.py reads the same files in the same way.

const markTable = {
  columns: ["case", "mark", "rank", "flagged", "fingerprint", "label", "structure", "reviewer", "time", "comment", "case_mark", "disagreement", "reviewer_id"],
  // A program that knows nothing of structures must not take this for the acceptance of the case.
  acceptedStructure: "structure accepted",

  text() {
    const groups = [...marks.strays()].map((group) => [group, null]);
    for (const index of everyCase) if (marks.groups.has(index)) groups.push([marks.groups.get(index), index]);
    const rows = groups.flatMap(([group, index]) => this.written(group).map((mark) => this.row(mark, group, index)));
    return [this.columns, ...rows].map((row) => `${row.join(",")}\r\n`).join("");
  },

  // A case's last row is the one that decides. With no name typed, one's own withdrawals are left out, so that a
  // lone reviewer's file has one row for each marked case, as in dubio 1.0.
  written(group) {
    const isWritten = (mark) => saysSomething(mark) || reviewer.name || (mark.reviewer && !reviewer.made(mark));
    const weight = (mark) => 2 * ["", "accepted", "rejected"].indexOf(mark.mark) + !mark.structure;
    return group.standing.filter(isWritten).sort((first, second) => weight(first) - weight(second));
  },

  row(mark, group, index) {
    const truth = (value) => (value ? "True" : "False");
    const plain = {
      mark: mark.structure && mark.mark === "accepted" ? this.acceptedStructure : mark.mark,
      rank: index === null ? "" : index + 1,
      flagged: index === null ? "" : truth(cases.flagged[index]),
      time: mark.time,
      case_mark: group.verdict,
      disagreement: truth(group.disputed.has(mark)),
    };
    const texts = { ...mark, reviewer_id: this.idWithName(mark.reviewer_id, mark.reviewer) };
    return this.columns.map((column) => plain[column] ?? csv.quoted(texts[column]));
  },

  // So a row whose name is changed in a spreadsheet stops being the first reviewer's.
  idWithName: (id, name) => id && `${id} ${name}`.trim(),

  // Gives the marks, and the times that could not be read. An error's message goes on from the file's name.
  read(text) {
    const { names, rows } = csv.read(text);
    if (!names.includes("mark")) throw new Error("has no column mark. Choose a file that Download marks wrote.");
    const twice = MARK_FIELDS.find((field) => names.indexOf(field) !== names.lastIndexOf(field));
    if (twice) throw new Error(`has two columns named ${twice}. Keep one.`);
    const given = rows.map((row) => markFrom(MARK_FIELDS.map((field) => row[names.indexOf(field)] ?? "")));
    const all = given.map((cells) => this.mark(cells));
    const found = all.filter((mark) => saysSomething(mark) || mark.time);
    if (!found.length) throw new Error("holds no marks. Mark cases in the report, and download them again.");
    return { found, unreadTimes: given.map((cells) => cells.time).filter((time, place) => time && !all[place].time) };
  },

  mark(cells) {
    const words = { "": "", accepted: "accepted", accept: "accepted", [this.acceptedStructure]: "accepted", rejected: "rejected", reject: "rejected" };
    const [word, name, of] = [csv.asSeen(cells.mark).toLowerCase(), csv.asSeen(cells.reviewer), `case "${cells.case.slice(0, 80)}"`];
    if (!Object.hasOwn(words, word)) throw new Error(`gives ${of} the mark "${word.slice(0, 80)}". Write accepted or rejected, or leave it empty.`);
    if (word === this.acceptedStructure && !cells.structure) throw new Error(`accepts a structure of ${of}, but names none. Fill in the column structure.`);
    if (markRow(cells).some((cell) => cell.length > LONGEST_MARK_FIELD)) {
      throw new Error(`has a cell of over ${count(LONGEST_MARK_FIELD)} characters for ${of}. Shorten it.`);
    }
    const [signature, comment] = [csv.asSeen(cells.reviewer_id), cells.comment.replace(/\r\n?/g, "\n")];
    const [id] = signature.split(" ");
    return {
      ...cells,
      case: cells.case.normalize("NFC"),
      label: cells.structure && cells.label.replace(/\.0$/, ""),
      mark: words[word],
      reviewer: name,
      reviewer_id: id && signature === this.idWithName(id, name) ? id : name ? "" : unsignedId(words[word], comment),
      time: this.inUtc(cells.time),
      comment,
    };
  },

  // Empty unless it is ISO 8601, since 01/02/2026 has two readings. With no zone it is UTC.
  inUtc(text) {
    const found = /^(2\d{3}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):\d\d)(?:(:\d\d)(?:[.,](\d+))?)?(?:Z|([+-](?:[01]\d|2[0-3])):?([0-5]\d))?$/.exec(text);
    if (!found) return "";
    const [, day, clock, seconds = ":00", fraction = "", hours = "+00", minutes = "00"] = found;
    const time = new Date(`${day}T${clock}${seconds}.${fraction.padEnd(3, "0").slice(0, 3)}${hours}:${minutes}`);
    // A browser takes 30 February for a day in March.
    return new Date(day).toJSON()?.startsWith(day) ? (time.toJSON() ?? "") : "";
  },
};
