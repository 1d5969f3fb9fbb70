"""Renders a template into one HTML page that needs no other file."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

import dubio

#: Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, **context: Any) -> str:
    """Fill a template: a page, or a part of one. Every value is escaped unless it is `markupsafe.Markup`."""
    return _environment().get_template(template).render(version=dubio.__version__, **context)
