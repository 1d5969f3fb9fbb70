// dubio's own decision on a case or a structure. Its words differ from those of a reviewer's marks on purpose.

const hasSignOff = Boolean(cases.toReview);

function decisionBadge(toReview) {
  const [kind, words] = toReview ? ["to-review", "To review"] : ["signed-off", "Signed off"];
  return element("span", { class: `badge decision ${kind}` }, words);
}

const decisionOf = (index) => hasSignOff && decisionBadge(cases.toReview[index]);

const SIGN_OFF_FILTERS = {
  "To review": (index) => cases.toReview[index],
  "To review, unmarked": (index) => cases.toReview[index] && !marks.of(index),
  "Signed off": (index) => !cases.toReview[index],
};

const isPartlySignedOff = () => hasSignOff && cases.toReview.includes(0) && cases.toReview.includes(1);

// How far the reviewer has come with the cases that need a look.
function reviewProgress() {
  if (!hasSignOff) return "";
  const total = everyCase.filter(SIGN_OFF_FILTERS["To review"]).length;
  const left = everyCase.filter(SIGN_OFF_FILTERS["To review, unmarked"]).length;
  const unlisted = data.unlistedToReview ? `${count(data.unlistedToReview)} more to review in review.csv` : "";
  const listed = left ? `${count(left)} of ${count(total)} to review still unmarked` : `${count(total)} to review, none unmarked`;
  return [total && listed, unlisted].filter(Boolean).join("; ");
}
