import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod, Transformer

import vsray
from tests.report.browser import needs_browser, opened
from vsray import UserError
from vsray.report import maps
from vsray.report.naming import Names
from vsray.report.page import Page, Section
from vsray.report.plan_map import MARKS
from vsray.sources import basemap

STREET = [[-3.71, 40.41], [-3.69, 40.42]]
DISTRICT = [[-3.7, 40.4], [-3.69, 40.4], [-3.69, 40.41], [-3.7, 40.4]]
PIXEL = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def scattered(count, latitude=40.41, longitude=-3.7):
    random = np.random.default_rng(0)
    columns = {
        "latitude": latitude + random.normal(0, 0.02, count),
        "longitude": (longitude + random.normal(0, 0.02, count) + 180) % 360 - 180,
        "name": [f"Calle de {'larga ' * (n % 4)}{n}" for n in range(count)],
        "error": random.random(count),
    }
    return pd.DataFrame(columns, [str(n) for n in range(count)])


def collection(*geometries, **members):
    features = [{"type": "Feature", "properties": {}, "geometry": each} for each in geometries]
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


@pytest.mark.parametrize(("latitude", "longitude"), [(40.4, -3.7), (69.6, 18.9), (-16.8, 180)])
def test_distances_on_a_map_are_those_on_the_ground(latitude, longitude):
    places = scattered(20, latitude, longitude)
    (plot,) = maps.by_value(places, "error", "")
    drawn = np.hypot(np.diff(plot.data[0].x), np.diff(plot.data[0].y))
    real = Geod(ellps="WGS84").line_lengths(places["longitude"], places["latitude"]) / 1000
    np.testing.assert_allclose(drawn, real, rtol=0.012)
    assert plot.layout.yaxis.scaleanchor == "x"


def test_every_kind_of_verdict_has_a_shape_of_its_own():
    assert len({mark.symbol for mark in MARKS.values()}) == len(set(MARKS.values())) == 5


def test_stations_go_by_name_in_natural_order():
    names = Names.of(pd.DataFrame({"name": ["Loop 10", "loop 9", None, " "]}, [*"ab", "12", "3"]))
    assert names.listing(["a", "b", "12", "3"]) == "3, 12, loop 9 (b), Loop 10 (a)"


def test_a_basemap_is_the_same_in_degrees_and_in_a_named_projection(tmp_path):
    def saved(name, move, **members):
        street = {"type": "MultiLineString", "coordinates": [[[*move(*p), 650] for p in STREET]]}
        district = {"type": "Polygon", "coordinates": [[move(*point) for point in DISTRICT]]}
        point = {"type": "Point", "coordinates": move(*STREET[0])}
        content = collection(street, None, district, point, **members)
        (tmp_path / name).write_text(content, encoding="utf-8-sig")
        return basemap.read(str(tmp_path / name))

    utm = Transformer.from_crs(4326, 25830, always_xy=True).transform
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25830"}}
    (plot,) = maps.by_value(scattered(9), "error", "")
    plain = maps.street_lines(plot, saved("plain.geojson", lambda *point: point))
    np.testing.assert_allclose(maps.street_lines(plot, saved("utm.json", utm, crs=crs)), plain)
    drawn = {tuple(point) for point in np.transpose(plain) if not np.isnan(point).any()}
    wanted = maps.Projection.of(plot)(np.array(STREET + DISTRICT)).round(3)
    assert drawn == set(map(tuple, wanted))
    with pytest.raises(UserError, match="not longitudes and latitudes"):
        saved("unnamed.geojson", utm)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\n1,2", "not GeoJSON"),
        ("[1, 2]", "not GeoJSON"),
        ('{"a": 1}', "not GeoJSON"),
        (collection(), "neither lines nor areas"),
        (collection({"type": "Point", "coordinates": [1, 2]}), "neither lines nor areas"),
    ],
)
def test_a_bad_basemap_is_refused_before_the_study(town, tmp_path, content, message):
    (tmp_path / "streets.geojson").write_text(content)
    with pytest.raises(UserError, match=message):
        vsray.info("town", basemap=tmp_path / "streets.geojson")
    assert list(vsray.runs()["run"]) == ["plan"]


def test_a_study_draws_its_basemap(town, tmp_path):
    file = tmp_path / "streets.geojson"
    file.write_text(collection({"type": "LineString", "coordinates": STREET}))
    plain, mapped = (vsray.info("town", basemap=each).stored for each in (None, file))
    assert b"#b4bec8" in mapped.read("report.html")
    assert b"#b4bec8" not in plain.read("report.html")


class Tiles(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(PIXEL)

    def log_message(self, *_):
        pass


@pytest.fixture
def tile_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@needs_browser
@pytest.mark.slow
def test_in_a_browser_labels_stay_apart_and_the_scale_and_the_tiles_are_true(tmp_path, tile_server):
    places = scattered(300)
    section = Section("Map", plots=maps.by_value(places, "error", ""))
    (tmp_path / "map.html").write_text(Page("", ["A map"], "", sections=[section]).html())
    script = f"""
        document.querySelector(".tiles input").value = "{tile_server}/{{z}}/{{x}}/{{y}}";
        document.querySelector(".tiles button").click();
        await new Promise((done) => setTimeout(done, 2000));
        const boxes = (selector) => [...document.querySelectorAll(selector)].map(
            (each) => ({{ ...each.getBoundingClientRect().toJSON(), source: each.href?.baseVal }})
        );
        return {{
            labels: boxes(".textpoint text"),
            points: boxes(".scatterlayer .point"),
            bar: boxes(".shapelayer path")[0].width,
            caption: document.querySelector(".annotation-text").textContent,
            tiles: boxes(".imagelayer image"),
        }};"""
    shown = opened(tmp_path / "map.html", tmp_path, script)
    found = shown.answer
    assert len(found["labels"]) > 20
    for a, b in combinations(found["labels"], 2):
        assert min(a["right"], b["right"]) < max(a["left"], b["left"]) or (
            min(a["bottom"], b["bottom"]) < max(a["top"], b["top"])
        )

    centres = [(p["x"] + p["width"] / 2, p["y"] + p["height"] / 2) for p in found["points"]]
    metres = Geod(ellps="WGS84").line_length(places["longitude"], places["latitude"])
    pixels = sum(map(math.dist, centres, centres[1:]))
    length, unit = found["caption"].split()
    stated = float(length) * {"m": 1, "km": 1000}[unit]
    assert found["bar"] * metres / pixels == pytest.approx(stated, rel=0.02)

    # The first station lies in the tile, and at the place in it, that the tiles' own rule gives.
    assert set(shown.requests) == {tile["source"] for tile in found["tiles"]}
    zoom = int(re.search(r"/(\d+)/", shown.requests[0])[1])
    x = (places["longitude"].iloc[0] + 180) / 360 * 2**zoom
    y = (1 - math.asinh(math.tan(math.radians(places["latitude"].iloc[0]))) / math.pi) / 2 * 2**zoom
    (tile,) = (each for each in found["tiles"] if each["source"].endswith(f"/{int(x)}/{int(y)}"))
    expected = (tile["x"] + x % 1 * tile["width"], tile["y"] + y % 1 * tile["height"])
    assert centres[0] == pytest.approx(expected, abs=1.5)
