"""Fill a page's template. Every value is escaped, and pictures go into the page itself."""

import base64
import re

import jinja2

from anc_lightning import __version__


def render_page(template: str, **values: object) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["inline"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    # A narrow cell may break before a figure's SD or interval, or within a bare interval.
    pages.filters["figure_parts"] = lambda cell: re.split(
        r" (?=[±(])" if "(" in cell else r" (?=±|to)", cell
    )
    pages.tests["figure"] = lambda cell: bool(re.fullmatch(r"([-+<\d.,%±() ]|to)*", cell))
    return pages.get_template(template).render(version=__version__, **values)
