"""The few lines that `review` and `demo` print."""

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dubio.workflows.review import Review

TOP_CASES = 8


def print_review(review: "Review") -> None:
    """Print the verdict, the top cases and the files that were written."""
    from dubio.table.classifier import is_classifier_table

    unsaid = [sentence for sentence in review.verdict.sentences if sentence not in review.verdict.logged]
    lines = [review.verdict.headline, *unsaid, ""]
    top = review.table[review.table["status"] == "ok"].head(TOP_CASES)
    if len(top):
        names = [name if name.isprintable() else ascii(name) for name in top["case"]]
        width = max(len("case"), *map(len, names))
        flag = "flagged  " if review.verdict.can_flag else ""
        decision = "decision  " if review.found.sign_off else ""
        lines.append(f"rank  {'case':{width}}  priority  {flag}{decision}reason")
        rows = top.filter(["rank", "priority", "flagged", "decision", "reason"]).to_dict("records")
        for name, row in zip(names, rows, strict=True):
            flagged = ("yes" if row["flagged"] else "no").ljust(len(flag)) if flag else ""
            decided = row["decision"].ljust(len(decision)) if decision else ""
            lines.append(
                f"{row['rank']:4}  {name:{width}}  {row['priority']:#8.3g}  {flagged}{decided}{row['reason']}"
            )
        lines.append("")
    report, *others, last = map(str, review.written)
    folder = shlex.quote(str(review.written[0].parent))
    lines.append(f"Wrote {', '.join(others)}{' and ' if others else ''}{last}. Open {report} in a browser.")
    slices = "" if is_classifier_table(review.table) else "every slice at full resolution, and "
    lines.append(f"For {slices}marks that are shared: dubio serve {folder}")
    print("\n".join(lines))
