import functools
import gzip
import http.server
import shutil
import threading
import zipfile

import pytest

from vsray.errors import UserError
from vsray.sources import limits


def table(day):
    return f"time,station,no2\n2024-03-{day} 08:00,a,{day}\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data/later").mkdir(parents=True)
    (tmp_path / "data/a.csv").write_text(table(13))
    (tmp_path / "data/later/b.csv.gz").write_bytes(gzip.compress(table(14).encode()))
    (tmp_path / "data/README.txt").write_text("Hourly means of the network.\n")
    (tmp_path / "data/.hidden.csv").write_text("junk")
    return tmp_path / "data"


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_folders_and_archives(read, folder, packing):
    path = folder.parent / shutil.make_archive(folder, packing, folder) if packing else folder
    assert read(path)["value"].tolist() == [13, 14]


def test_globs(read, folder):
    assert read(folder / "**/*.csv*")["value"].tolist() == [13, 14]
    with pytest.raises(UserError, match="does not exist"):
        read(folder / "*.parquet")


def test_urls_and_their_secrets(read, folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert read(f"{url}/later/b.csv.gz?key=hush")["value"].tolist() == [14]
        with pytest.raises(UserError, match="Cannot download") as raised:
            read(f"{url}/absent.csv?key=hush")
        server.shutdown()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.zip", "cut.parquet", "cut.xlsx"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(UserError, match=name):
        read(gzip.compress(table(13).encode())[:-12], name)


@pytest.mark.parametrize("name", ["bomb.zip", "bomb.csv.gz"])
def test_what_unpacks_without_end_is_refused(read, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "SMALL_BYTES", 2**20)
    content = table(13) + "\n" * 2**23
    if name.endswith("zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("bomb.csv", content)
    else:
        (tmp_path / name).write_bytes(gzip.compress(content.encode()))
    with pytest.raises(UserError, match="The limit is"):
        read(tmp_path / name)
