// The served page's pictures. The rest of the page calls only these methods.

const viewer = {
  connect() {},
  // Called whenever the selected case is drawn, also if it is the same one.
  show(index) {},
  // The case's `colours` by label and its `classes`, as in a picture of the single file. Null until they have come.
  pictureOf(index) {
    return null;
  },
  takesKey(event) {
    return false;
  },
  // `line` is the structure's line on the page, and `row` its row in `data.structures`.
  connectStructure(line, label, row) {},
  // `rank` is that in objects.csv. Its case has just been selected.
  goToObject(rank) {},
};
