"""The pictures of a report, read back from its page. So a run needs to store them only once."""

from html.parser import HTMLParser

import plotly.graph_objects as go
import plotly.io


class _Pictures(HTMLParser):
    """It gathers each picture's Plotly JSON, which a page has in an attribute `data-plot`."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if text := dict(attrs).get("data-plot"):
            self.texts.append(text)


def first_picture(page: str) -> go.Figure | None:
    """Return the first picture of a report's HTML, or None if it has none."""
    pictures = _Pictures()
    pictures.feed(page)
    if not pictures.texts:
        return None
    # The Plotly that wrote an old run may have had properties that this one has dropped.
    return plotly.io.from_json(pictures.texts[0], skip_invalid=True)
