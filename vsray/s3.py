"""S3, with the region, endpoint and credentials that the AWS tools would find on this machine.

boto3 finds them, and renews credentials before they expire. Arrow, which reads parts of files and
serves Ray and SQL, is handed the same ones.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import IO, Any, NamedTuple

from pyarrow import fs

from vsray.errors import UserError, require_extra

_ATTEMPTS = 8
_FIRST_PAUSE = 0.1  # seconds; each further one is up to twice as long


class _Connection(NamedTuple):
    client: Any
    credentials: Any
    region: str | None
    endpoint: str | None


@cache
def _connection(bucket: str) -> _Connection:
    require_extra("s3", "boto3", "S3")
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import ClientError

    with _as_os_errors(f"s3://{bucket}"):
        # boto3 knows only AWS_DEFAULT_REGION, where the other tools put AWS_REGION first.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        credentials = session.get_credentials()
        settings = Config(
            # This mode tries again after throttling, a server's fault and a dropped connection.
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            signature_version=None if credentials else UNSIGNED,  # which reads a public bucket
        )
        try:
            client = session.client("s3", config=settings)
        except ValueError:  # whose text is not repeated, since it may hold a secret
            raise UserError("The S3 endpoint must be a URL, as https://HOST:PORT.") from None
        try:
            reply = client.head_bucket(Bucket=bucket)
        except ClientError as refusal:  # which names the bucket's region too
            reply = refusal.response
    headers = reply["ResponseMetadata"].get("HTTPHeaders", {})
    region = headers.get("x-amz-bucket-region") or session.region_name
    if region != session.region_name:
        client = session.client("s3", region, config=settings)
    endpoint = client.meta.endpoint_url
    is_amazons = endpoint.endswith(".amazonaws.com") and endpoint.startswith("https://s3.")
    return _Connection(client, credentials, region, None if is_amazons else endpoint)


@contextmanager
def _as_os_errors(uri: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        kind = FileNotFoundError if error.response["Error"]["Code"] == "NoSuchKey" else OSError
        raise kind(f"{uri}: {error}") from None
    except BotoCoreError as error:
        raise OSError(f"{uri}: {error}") from None


def _attempts() -> Iterator[bool]:
    """Yield for each attempt whether it is the last, with a growing pause before the next."""
    for attempt in range(1, _ATTEMPTS + 1):
        yield attempt == _ATTEMPTS
        time.sleep(random.uniform(0, _FIRST_PAUSE * 2**attempt))


def read(path: str) -> bytes:
    """Return an object, by its `bucket/key`."""
    from botocore.exceptions import BotoCoreError

    bucket, key = path.split("/", 1)
    client = _connection(bucket).client
    with _as_os_errors(f"s3://{path}"):
        for is_last in _attempts():
            body = client.get_object(Bucket=bucket, Key=key)["Body"]
            try:
                return bytes(body.read())
            except BotoCoreError:  # boto3 does not ask again once a reply has begun
                if is_last:
                    raise
    raise AssertionError


def write(path: str, content: IO[bytes]) -> None:
    from boto3.s3.transfer import TransferConfig

    bucket, key = path.split("/", 1)
    settings = TransferConfig(multipart_threshold=2**26, use_threads=False)
    with _as_os_errors(f"s3://{path}"):
        _connection(bucket).client.upload_fileobj(content, bucket, key, Config=settings)


def write_if_absent(path: str, content: bytes) -> bool:
    """Write an object unless it exists, and tell whether it now has this content."""
    from botocore.exceptions import ClientError

    bucket, key = path.split("/", 1)
    client = _connection(bucket).client
    with _as_os_errors(f"s3://{path}"):
        for is_last in _attempts():
            try:
                client.put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
                return True
            except ClientError as error:
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                if status == 412:  # perhaps by an attempt of this very call, whose reply was lost
                    return read(path) == content
                if status != 409 or is_last:  # 409 says only that another write was under way
                    raise
    raise AssertionError


def delete_file(path: str) -> None:
    bucket, key = path.split("/", 1)
    with _as_os_errors(f"s3://{path}"):
        _connection(bucket).client.delete_object(Bucket=bucket, Key=key)


def delete_folder(path: str) -> None:
    """Delete every object below a folder, a page of its listing at a time.

    Arrow would also delete the folder itself and mark its parent. SeaweedFS may answer the first
    with an error, which Arrow then tries again for most of a minute.
    """
    bucket, _, prefix = f"{path.rstrip('/')}/".partition("/")
    client = _connection(bucket).client
    with _as_os_errors(f"s3://{path}"):
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            keys = [{"Key": entry["Key"]} for entry in page.get("Contents", [])]
            if not keys:
                continue
            reply = client.delete_objects(Bucket=bucket, Delete={"Objects": keys, "Quiet": True})
            for refusal in reply.get("Errors", []):
                if not refusal["Key"].endswith("/"):  # a folder's marker holds nothing
                    raise OSError(f"s3://{bucket}/{refusal['Key']}: {refusal['Code']}")


def arrow(bucket: str) -> fs.S3FileSystem:
    """Return Arrow's file system with the present credentials. It holds them, so never send it."""
    connection = _connection(bucket)
    with _as_os_errors(f"s3://{bucket}"):
        keys = connection.credentials and connection.credentials.get_frozen_credentials()
    return _arrow(keys, connection.region, connection.endpoint)


@lru_cache(maxsize=8)
def _arrow(keys: Any, region: str | None, endpoint: str | None) -> fs.S3FileSystem:
    return fs.S3FileSystem(
        anonymous=not keys,
        access_key=keys and keys.access_key,
        secret_key=keys and keys.secret_key,
        session_token=keys and keys.token,
        region=region or "us-east-1",
        endpoint_override=endpoint,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        allow_delayed_open=True,  # a small file is then one request instead of three
    )


def portable(bucket: str) -> fs.FileSystem:
    """Return a file system that may be sent to other nodes, kept for long and pickled."""
    return fs.PyFileSystem(_Forwarding(bucket))


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda handler, *arguments: getattr(arrow(handler.bucket), name)(*arguments)


class _Forwarding(fs.FileSystemHandler):
    """It holds only a bucket's name, and asks for this machine's credentials at each call."""

    def __init__(self, bucket: str) -> None:
        self.bucket = bucket

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Forwarding) and other.bucket == self.bucket

    def get_type_name(self) -> str:
        return "s3"

    def create_dir(self, path: str, recursive: bool) -> None:
        """Do nothing, since S3 needs no folders. Arrow would write a marker at every level."""

    def delete_dir(self, path: str) -> None:
        delete_folder(path)

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        arrow(self.bucket).delete_dir_contents(path, missing_dir_ok=missing_dir_ok)

    def delete_root_dir_contents(self) -> None:
        raise OSError("vsray never empties a whole server.")

    def open_input_stream(self, path: str) -> Any:
        return arrow(self.bucket).open_input_stream(path, compression=None)

    def open_output_stream(self, path: str, metadata: Any) -> Any:
        return arrow(self.bucket).open_output_stream(path, compression=None, metadata=metadata)

    def open_append_stream(self, path: str, metadata: Any) -> Any:
        raise OSError("S3 cannot append to an object.")

    normalize_path = _forwarded("normalize_path")
    get_file_info = _forwarded("get_file_info")
    get_file_info_selector = _forwarded("get_file_info")
    delete_file = _forwarded("delete_file")
    move = _forwarded("move")
    copy_file = _forwarded("copy_file")
    open_input_file = _forwarded("open_input_file")
