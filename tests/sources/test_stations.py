import json

import numpy as np
import pytest

from vsray.errors import UserError
from vsray.locations import Location
from vsray.network.stations import typed
from vsray.sources import files, positions
from vsray.sources.options import ReadOptions
from vsray.sources.stations import read_ids, read_stations


@pytest.fixture
def sources(tmp_path):
    def write(*texts):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.csv").write_bytes(text.encode("cp1252"))
        return files.expand([str(tmp_path)], Location(str(tmp_path)))

    return write


@pytest.fixture
def listed(sources):
    def read(*texts, crs=None):
        table, notes = read_stations(sources(*texts), ReadOptions(), crs)
        return typed(table.set_index("station")), " ".join(notes)

    return read


@pytest.mark.parametrize(
    ("text", "most", "expected"),
    [
        ("40,5", 90, 40.5),
        ("48°51'18N", 90, 48.855),
        ("3º41'24'' Oº", 180, -3.69),
        ("S 33 30.0", 90, -33.5),
        ("91", 90, np.nan),
        ("3°W", 90, np.nan),
    ],
)
def test_angles(text, most, expected):
    assert positions.degrees(text, most) == pytest.approx(expected, nan_ok=True)


def test_madrids_lists_need_no_options(listed):
    air = (
        "CODIGO;CODIGO_CORTO;ESTACION;ALTITUD;LONGITUD;LATITUD\n28079004;4;Plaza de "
        "España;637;-3.71;40.42\n"
    )
    loops = "tipo_elem,distrito,id,cod_cent,nombre,utm_x,utm_y,longitud,latitud\nURB,4,3840,01001,Calle,500000,4427757.2,,\n"
    table, _ = listed(air, loops)
    assert table.loc["4", ["name", "altitude", "latitude"]].tolist() == [
        "Plaza de España",
        637,
        40.42,
    ]
    assert table.loc["3840", ["district", "cod_cent"]].tolist() == [4, "01001"]
    # UTM zone 30's central meridian, at the northing of the 40th parallel.
    assert table.loc["3840", ["latitude", "longitude"]].tolist() == pytest.approx(
        [40, -3], abs=1e-5
    )


def test_a_projection_must_be_named(listed):
    text = "station,x,y\na,500000,4427757.2\n"
    with pytest.raises(UserError, match="--crs"):
        listed(text)
    assert listed(text, crs="EPSG:25830")[0].loc["a", "longitude"] == pytest.approx(-3)


def test_ruined_positions_are_named_and_an_earlier_list_stands_in(listed):
    good = "".join(f"{n};40,{n};-3,{n}\n" for n in range(1, 9))
    table, notes = listed(
        "id;lat;lon\nsea;40,3;-3,3\n",
        f"id;lat;lon\n{good}sea;404.305.018;-36.883.232\nnull;0;0\nswapped;-3,7;40,4\n",
    )
    assert "3 stations" in notes
    assert "sea, null, swapped" in notes
    assert table["latitude"].count() == 9
    assert table.loc["sea", "latitude"] == 40.3


def test_thousands_in_an_altitude_and_a_total_row(listed):
    table, _ = listed("station;latitude;longitude;altitude\n007;40,5;-3,5;1.210\nTotal;;;1.210\n")
    assert table["altitude"].to_dict() == {"007": 1210}


@pytest.mark.parametrize(
    "text",
    [
        "001\nHigh Street\n",
        "001, High Street",
        "station\n001\nHigh Street\n",
        "id,cost\n001,4\nHigh Street,5\n",
    ],
)
def test_lists_of_ids(sources, text):
    assert read_ids(sources(text)[0]) == ["001", "High Street"]


def features(*points, **members):
    listed = [
        {
            "type": "Feature",
            "properties": {"id": "a"},
            "geometry": {"type": "Point", "coordinates": point},
        }
        for point in points
    ]
    return json.dumps({"type": "FeatureCollection", **members, "features": listed})


UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25830"}}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.geojson", features([-3, 40, 650]), {}),
        ("a.json", features([500000, 4427757.2], crs=UTM), {}),
        ("a.csv", "id,the_geom\na,POINT (-3 40)\n", {}),
        ("a.csv", "id,geom\na,SRID=25830;POINT(500000 4427757.2)\n", {}),
        ("a.csv", "nr1,name1,geometry\na,Weg,POINT (500000 4427757.2)\n", {"crs": "EPSG:25830"}),
        ("a.csv", "id;geo_point_2d\na;40.0, -3.0\n", {}),
        ("a.csv", "code,LÄNGE (WGS84),BREITE (WGS84)\na,-3,40\n", {}),
        ("a.csv", "idelem;cod_cent;st_x;st_y\na;C1;500000;4427757,2\n", {}),
        ("a.csv", "n,k,p,q\n1,a,40,-3\n", {"columns": "k=station,p=latitude,q=longitude"}),
        ("a.csv", "id,x,y\na,-3,40\n", {"columns": "x=level", "crs": "EPSG:4326"}),
    ],
)
def test_every_form_of_a_position(tmp_path, name, text, options):
    (tmp_path / name).write_text(text)
    lists = files.expand([str(tmp_path / name)], Location(str(tmp_path)))
    table, notes = read_stations(
        lists, ReadOptions(columns=options.get("columns", {})), options.get("crs")
    )
    position = typed(table.set_index("station")).loc["a", ["latitude", "longitude"]]
    assert (position.tolist(), notes) == (pytest.approx([40, -3], abs=1e-5), [])


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("id,p,q\na,40,-3\n", "--columns A=latitude,B=longitude"),
        ("id,lat,lon\na,,\n", "all blank"),
        ('id,wkt\na,"LINESTRING (1 2, 3 4)"\n', "lines or areas"),
    ],
)
def test_a_list_without_positions_says_why(listed, text, why):
    assert why in listed(text)[1]


def test_a_lists_ids_are_made_as_the_readings_are(sources):
    options = ReadOptions(station_column="site,lane")
    table, _ = read_stations(sources("site,lane,lat,lon\n7,1,40,-3\n7,2,40,-3\n"), options)
    assert table["station"].tolist() == ["7-1", "7-2"]


@pytest.mark.parametrize("heading", ["", "station\n", "Station ID\n"])
@pytest.mark.parametrize(
    "ids",
    [
        ["Site 1", "Site 2", "Site 3"],
        ["Mill Lane", "Casa Campo", "El Pardo"],
        ["Central Station", "Market Square", "Mill Lane"],
        ["Station North", "Station South", "Station 3"],
    ],
)
def test_ids_that_all_have_spaces(sources, heading, ids):
    assert read_ids(sources(heading + "\n".join(ids))[0]) == ids


@pytest.mark.parametrize("end", ["\n", " \n"])
def test_ids_in_a_table_with_spaces_between_its_columns(sources, end):
    assert read_ids(sources(f"station cost{end}A 1{end}B 2{end}")[0]) == ["A", "B"]
