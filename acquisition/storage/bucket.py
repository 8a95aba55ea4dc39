"""A bucket on an S3-compatible server."""

import base64
import errno
import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from acquisition.storage.lab import Servers, servers_of
from acquisition.storage.outages import Unavailable
from swirbox.errors import OutOfReach


class Bucket:
    """A missing object is a FileNotFoundError; any other failure is `Unavailable`."""

    def __init__(self, servers: Servers) -> None:
        self._name = servers.bucket
        # All is given, so botocore looks for no credentials or region on a metadata service.
        self._client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=servers.endpoint,
            region_name=servers.region,
            aws_access_key_id=servers.access_key.get_secret_value(),
            aws_secret_access_key=servers.secret_key.get_secret_value(),
            verify=str(servers.ca_file) if servers.ca_file else True,
            config=Config(
                defaults_mode="standard",
                proxies={},
                connect_timeout=servers.timeout_s,
                read_timeout=servers.timeout_s,
                retries={"total_max_attempts": 2},
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
                s3={"addressing_style": "path", "payload_signing_enabled": False},
            ),
        )

    def ping(self) -> None:
        with self._reached():
            self._client.head_bucket(Bucket=self._name)

    def put(self, key: str, data: bytes) -> None:
        """The server checks what arrives, by MD5: SeaweedFS ignores a SHA-256 that is wrong."""
        with self._reached():
            self._client.put_object(Bucket=self._name, Key=key, Body=data, ContentMD5=_md5(data))

    def begin_parts(self, key: str) -> str:
        with self._reached():
            return self._client.create_multipart_upload(Bucket=self._name, Key=key)["UploadId"]

    def put_part(self, key: str, upload: str, number: int, data: bytes) -> str:
        """Gives the tag by which `join_parts` names it."""
        part = {"UploadId": upload, "PartNumber": number, "Body": data, "ContentMD5": _md5(data)}
        with self._reached():
            return self._client.upload_part(Bucket=self._name, Key=key, **part)["ETag"]

    def join_parts(self, key: str, upload: str, tags: list[str]) -> None:
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in enumerate(tags, 1)]
        with self._reached():
            self._client.complete_multipart_upload(
                Bucket=self._name, Key=key, UploadId=upload, MultipartUpload={"Parts": parts}
            )

    def drop_parts(self, key: str) -> None:
        """Those of its unfinished uploads, which no listing of objects shows."""
        for page in self._pages("list_multipart_uploads", key):
            for entry in page.get("Uploads", []):
                if entry["Key"] == key:
                    with self._reached():
                        self._client.abort_multipart_upload(
                            Bucket=self._name, Key=key, UploadId=entry["UploadId"]
                        )

    def get(self, key: str) -> bytes:
        with self._reached(key):
            return self._client.get_object(Bucket=self._name, Key=key)["Body"].read()

    def has(self, key: str) -> bool:
        return key in self.keys(key)

    def keys(self, prefix: str) -> Iterator[str]:
        for page in self._pages("list_objects_v2", prefix):
            yield from (entry["Key"] for entry in page.get("Contents", []))

    def remove(self, key: str) -> None:
        """Every version of it: in a versioned bucket, a plain delete only hides an object."""
        for page in self._pages("list_object_versions", key):
            for entry in page.get("Versions", []) + page.get("DeleteMarkers", []):
                if entry["Key"] == key:
                    with self._reached():
                        self._client.delete_object(
                            Bucket=self._name, Key=key, VersionId=entry["VersionId"]
                        )

    def _pages(self, listing: str, prefix: str) -> Iterator[dict[str, Any]]:
        with self._reached():
            pages = self._client.get_paginator(listing)
            yield from pages.paginate(Bucket=self._name, Prefix=prefix)

    @contextmanager
    def _reached(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if key and code == "NoSuchKey":
                raise FileNotFoundError(errno.ENOENT, "it is not in the bucket", key) from None
            # Without the server's own words, which may quote the access key.
            cause = f"{error.operation_name} on the bucket {self._name} was answered with {code}"
            raise Unavailable("storage", cause) from None
        except BotoCoreError as error:
            raise Unavailable("storage", error) from None


def _md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


bucket_of = cache(Bucket)


@dataclass(frozen=True)
class BucketObject:
    """Reads like a `Path`. It holds no credentials: a worker finds them in the data directory."""

    root: Path
    key: str

    def __str__(self) -> str:
        return self.key

    def is_file(self) -> bool:
        return self._bucket().has(self.key)

    def read_bytes(self) -> bytes:
        return self._bucket().get(self.key)

    def open(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def _bucket(self) -> Bucket:
        try:
            return bucket_of(servers_of(self.root))
        except (OSError, ValueError) as error:  # which must not pass for a damaged capture
            raise OutOfReach(f"the store cannot be reached from here: {error}") from None
