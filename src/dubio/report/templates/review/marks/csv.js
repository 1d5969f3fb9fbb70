// CSV and its cells, by the rules of table/delimited.py and table/spelling.py.

const csv = {
  invisible: /[\u00ad\u180e\u200b\u2060\ufeff\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g,
  blank: /[\s\x1c-\x1f\x85\u00ad\u180e\u200b-\u200f\u2060\u061c\u202a-\u202e\u2066-\u2069]/,

  trimmed(text) {
    let [start, end] = [0, text.length];
    while (start < end && this.blank.test(text[start])) start++;
    while (start < end && this.blank.test(text[end - 1])) end--;
    return text.slice(start, end);
  },

  asSeen(text) {
    return this.trimmed(text).replace(this.invisible, "").split(/[\s\x1c-\x1f\x85]+/).join(" ").normalize("NFC");
  },

  // An apostrophe keeps a spreadsheet from running a cell as a formula, and a reader from trimming it.
  needsGuard(text) {
    const bare = text.replace(/^'+/, "");
    return /^[=+\-@]/.test(bare) || bare !== this.trimmed(bare);
  },

  quoted(text) {
    return text && `"${(this.needsGuard(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  },

  unguarded(cell) {
    return cell.startsWith("'") && this.needsGuard(cell) ? cell.slice(1) : this.trimmed(cell);
  },

  // Yields each row's cells, and null in place of a row whose quotes are wrong.
  *rows(text, delimiter) {
    const cell = new RegExp(` *(?:"([^"]*(?:""[^"]*)*)"|([^" ${delimiter}\r\n][^${delimiter}\r\n]*|))([${delimiter}]|\r\n?|\n|$)`, "y");
    while (cell.lastIndex < text.length) {
      const row = [];
      for (let end = delimiter; end === delimiter; ) {
        const found = cell.exec(text);
        if (!found) return yield null;
        row.push(this.unguarded(found[1]?.replaceAll('""', '"') ?? found[2]));
        end = found[3];
      }
      yield row;
    }
  },

  // The names of the columns in lower case, and the rows under them. The header is known by its column `case`.
  read(text) {
    const lines = text.split(/(?<=\n|\r(?!\n))/);
    for (const [above, line] of lines.slice(0, 50).entries()) {
      for (const delimiter of ",;\t|") {
        const names = (this.rows(line, delimiter).next().value ?? []).filter(Boolean).map((name) => name.toLowerCase());
        if (names.includes("case") && names.length > 1) return this.table(lines.slice(above).join(""), delimiter, above);
      }
    }
    throw new Error("has no header with the columns case and mark. Choose a file that Download marks wrote.");
  },

  table(text, delimiter, above) {
    const [header, ...rest] = this.rows(text, delimiter);
    const names = header.map((name) => this.asSeen(name).toLowerCase());
    const rows = rest.filter((row, place) => {
      const where = `row ${above + place + 2}`;
      if (!row) throw new Error(`${where} is not CSV. Check its quotes.`);
      if (!row.some(Boolean) || row.join() === header.join()) return false;
      if (row.slice(header.length).some(Boolean)) {
        throw new Error(`${where} has more cells than the header. Put quotes around any value that holds "${delimiter}".`);
      }
      if (!row[names.indexOf("case")]) throw new Error(`${where} names no case. Name it, or delete the row.`);
      return true;
    });
    return { names, rows };
  },
};
