"""Draws a page of the dashboard in this process, which costs a tenth of a look in a browser."""

import csv
import io
from dataclasses import dataclass
from unittest import mock
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import streamlit
from streamlit.testing.v1 import AppTest

from tests.support.project import ZOOWATCH


def text_of(element):
    return " ".join("".join(element.itertext()).split())


@dataclass
class Drawn:
    html: ElementTree.Element
    code: list[str]
    files: dict  # by name, what makes each download

    @property
    def text(self):
        return " ".join(" ".join(self.html.itertext()).split())

    @property
    def banners(self):
        return [text_of(banner) for banner in self.html.iterfind(".//*[@role='status']")]

    def rows(self, table):
        """The text of each cell that is on the screen."""
        rows = self.html.iterfind(f".//table[@id='{table}']/tbody/tr")
        return [[text_of(cell) for cell in row] for row in rows]

    def facts(self):
        rows = self.html.iterfind(".//table[@class='facts']/tr")
        return {text_of(name): text_of(value) for name, value in rows}

    def csv(self, table):
        """All the table's rows, with numbers as floats."""
        text = io.StringIO(self.files[f"{table}.csv"]().decode("utf-8-sig"))
        return list(csv.DictReader(text, quoting=csv.QUOTE_NONNUMERIC))

    def link(self, text):
        return next(link.get("href") for link in self.html.iter("a") if text in text_of(link))

    def options(self, parameter):
        return [text_of(option) for option in self.html.find(f".//*[@data-name='{parameter}']")]


def one_page(name, *source):
    from zoowatch.dashboard import frame, visit

    frame.draw(name, visit.Source.of(*source))


def drawn(store, address, config=""):
    """Draws the page at `address`, of the store at the path `store`."""
    parts = urlsplit(address)
    arguments = parts.path.strip("/") or "overview", ZOOWATCH, str(store), str(store), str(config)
    app = AppTest.from_function(one_page, args=arguments, default_timeout=120)
    app.query_params.update(parse_qsl(parts.query))
    files = {}

    def keep(_label, data, file_name, *_, **__):
        files[file_name] = data

    with mock.patch.object(streamlit, "download_button", keep):
        app.run()
    assert not app.exception, app.exception[0].value + "\n".join(app.exception[0].stack_trace)
    body = "".join(element.proto.body for element in app.get("html"))
    html = ElementTree.fromstring(f"<body>{body}</body>")
    return Drawn(html, [block.value for block in app.code], files)
