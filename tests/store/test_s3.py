"""A store on an S3 server of the tests' own, which can be told to misbehave."""

import io
import json
import os
import pickle
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

import vsray
from tests.networks import streets
from vsray import UserError, s3
from vsray.locations import Location

FLOW = {"variable": "traffic_flow"}
SECRET = "a-secret-that-must-not-leak"
STATUSES = {"SlowDown": "503 Slow Down", "ConditionalRequestConflict": "409 Conflict"}


class Server:
    """moto, behind a list of faults. Each is (method, the end of a path, what to do once)."""

    def __init__(self):
        self.app = DomainDispatcherApplication(lambda service: create_backend_app("s3"))
        self.faults = []
        self.signatures = []
        self.honours_conditions = True

    def __call__(self, request, respond):
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        self.signatures.append(request.get("HTTP_AUTHORIZATION", ""))
        if not self.honours_conditions:
            request.pop("HTTP_IF_NONE_MATCH", None)
        due = [each for each in self.faults if each[0] == method and path.endswith(each[1])]
        if not due:
            return self.app(request, respond)
        self.faults.remove(due[0])
        fault = due[0][2]
        body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        request["wsgi.input"] = io.BytesIO(body)
        if fault == "half a reply":
            return [b"".join(self.app(request, respond))[:10]]
        if fault == "done, but no reply":
            list(self.app(request, lambda *given: None))
        respond(STATUSES.get(fault, "500 Internal Server Error"), [])
        return [f"<Error><Code>{fault}</Code></Error>".encode()]


class Quiet(WSGIRequestHandler):
    def log(self, *given):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch, request):
    """As after `aws configure`: the region, the endpoint and the keys are in files alone."""
    app = Server()
    listening = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    threading.Thread(target=listening.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{listening.port}"
    (tmp_path / "config").write_text(f"[default]\nregion = eu-south-2\nendpoint_url = {address}\n")
    keys = f"[default]\naws_access_key_id = first\naws_secret_access_key = {SECRET}\n"
    (tmp_path / "credentials").write_text(keys)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", address)
    app.bucket = f"city-{os.urandom(4).hex()}"
    app.store = f"s3://{app.bucket}/store"
    place = {"LocationConstraint": "eu-south-2"}
    s3._connection(app.bucket).client.create_bucket(
        Bucket=app.bucket, CreateBucketConfiguration=place
    )
    s3._connection.cache_clear()
    app.signatures.clear()
    yield app
    listening.shutdown()
    s3._connection.cache_clear()


def test_every_request_is_signed_as_the_aws_files_say_and_faults_are_ridden_out(server):
    server.faults = [
        ("PUT", "0.json", "ConditionalRequestConflict"),
        ("PUT", "manifest.json", "ConditionalRequestConflict"),
        ("PUT", "manifest.json", "done, but no reply"),
        ("PUT", ".parquet", "SlowDown"),
        ("GET", ".parquet", "half a reply"),
        ("HEAD", "store", "SlowDown"),
    ]
    frame = streets(2, days=7)
    vsray.ingest("town", frame, store=server.store, **FLOW)
    vsray.density("town", name="pairs", store=server.store, **FLOW)
    assert server.faults == []
    assert list(vsray.runs(store=server.store)["run"]) == ["pairs"]
    assert vsray.sql("SELECT count(*) AS n FROM readings", store=server.store)["n"][0] == frame.size
    assert all("Credential=first/" in each and "/eu-south-2/" in each for each in server.signatures)


def test_an_endpoint_from_the_environment_goes_with_keys_from_a_file(server, tmp_path, monkeypatch):
    region, _, address = (tmp_path / "config").read_text().partition("endpoint_url = ")
    (tmp_path / "config").write_text(region)
    monkeypatch.setenv("AWS_ENDPOINT_URL", address.strip())
    vsray.ingest("town", streets(2, days=2), store=server.store, **FLOW)
    assert len(vsray.export("town", store=server.store, **FLOW)) == 2 * 48
    assert all("Credential=first/" in each and "/eu-south-2/" in each for each in server.signatures)


def test_a_server_without_conditional_writes_is_refused_before_any_work(server):
    server.honours_conditions = False
    with pytest.raises(UserError, match="conditional writes"):
        vsray.ingest("town", streets(2, days=7), store=server.store, **FLOW)
    assert not Location(server.store).files()


def test_credentials_are_renewed_and_never_travel(server, tmp_path):
    def issue(key):
        expires = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        keys = {"AccessKeyId": key, "SecretAccessKey": SECRET, "SessionToken": "t"}
        (tmp_path / "keys").write_text(json.dumps(keys | {"Version": 1, "Expiration": expires}))

    program = f"{sys.executable} -S -c \"print(open('{tmp_path / 'keys'}').read())\""
    (tmp_path / "credentials").write_text(f"[default]\ncredential_process = {program}\n")
    file = Location(server.store) / "file"
    issue("early")
    file.write(b"content")
    sent = pickle.dumps(file.portable_filesystem)
    assert SECRET.encode() not in sent
    issue("late")
    server.signatures.clear()
    assert pickle.loads(sent).open_input_file(file.path).read() == file.read() == b"content"
    assert all("Credential=late/" in each for each in server.signatures)


def test_a_public_file_needs_no_credentials(server, tmp_path):
    client = s3._connection(server.bucket).client
    client.put_object(Bucket=server.bucket, Key="store/open", Body=b"for all", ACL="public-read")
    (tmp_path / "credentials").unlink()
    s3._connection.cache_clear()
    file = Location(server.store) / "open"
    assert file.read() == file.open().read() == b"for all"


def test_a_listing_has_every_page(server):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    for number in range(1005):
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(server.bucket, f"store/{number}", b"")
    assert len(Location(server.store).names()) == 1005


def test_a_folder_that_ray_makes_costs_no_request(server):
    folder = Location(server.store) / "sweeps/name/trial"
    folder.portable_filesystem.create_dir(folder.path)
    assert server.signatures == []


def test_deleting_a_folder_spares_its_neighbour_and_leaves_no_marker(server):
    store = Location(server.store)
    for name in ("run/a", "run/deep/b", "run2/c", "run2/d"):
        (store / name).write(b"content")
    (store / "run").delete()
    (store / "run2/c").delete()
    (store / "absent").delete()
    listed = s3._connection(server.bucket).client.list_objects_v2(Bucket=server.bucket)
    assert [entry["Key"] for entry in listed["Contents"]] == ["store/run2/d"]
