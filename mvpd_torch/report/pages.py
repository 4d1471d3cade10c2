"""HTML pages: one offline file each, with every value escaped."""

import base64
from typing import Any

import jinja2

from mvpd_torch.report import text


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def templates_of(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        f.__name__: f for f in (text.number, text.percent, text.signed, text.span, text.counted, data_url)
    }
    environment.globals |= {"NAMES": text.NAMES, "SYSTEMS": text.SYSTEMS}
    return environment


_TEMPLATES = templates_of("mvpd_torch.report")
