"""Reading a report's page without a browser."""

import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

MARKUP = "</script><svg/onload=x()>&lt"
_VOID = {"br", "img", "input", "meta"}
_TAGS = _VOID | {"html", "head", "title", "style", "body", "header", "div", "h1", "h2", "h3", "p", "b", "ul"}
_TAGS |= {"li", "strong", "small", "table", "thead", "tbody", "tr", "th", "td", "output", "script", "code"}
_TAGS |= {"span"}


class Page(HTMLParser):
    """A page as a tree, which also checks that every element is closed."""

    def __init__(self, path=None, text=""):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()
        self.builder.start("root", {})
        self.feed(Path(path).read_text("utf-8") if path else text)
        self.root = self.builder.end("root")
        assert self.root.tag == "root"

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in _VOID:
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)

    def texts(self, tag, inside=None):
        return [
            "".join(one.itertext()).strip() for one in (self.root if inside is None else inside).iter(tag)
        ]

    def cases(self):
        head, body = self.root.find(".//table[@class='rows cards']")
        return pd.DataFrame([self.texts("td", row) for row in body], columns=self.texts("th", head))

    def assert_inert(self):
        """The page has only its own elements and script, and refers to nothing outside itself."""
        assert {one.tag for one in self.root.iter()} - {"root"} <= _TAGS
        assert len(self.texts("script")) <= 1
        assert not any(name.startswith(("on", "href")) for one in self.root.iter() for name in one.attrib)
        for image in self.root.iter("img"):
            kind, content = image.get("src").split(",")
            assert kind == "data:image/svg+xml;base64"
            drawn = ElementTree.fromstring(base64.b64decode(content))
            assert not any("onload" in one.attrib or one.tag.endswith("script") for one in drawn.iter())
