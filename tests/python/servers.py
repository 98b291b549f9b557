"""Fixtures that start real servers on loopback. scripts/install-servers.sh installs them.

`s3` (moto, checking signatures), `minio`, `azure` (Azurite), `gcs` and `nginx` (TLS) each give a
Remote: an empty folder on that service. `cloud` runs a test on each that can list and write.
`serve(folder, ...)` starts bench/object_server.py. A server that is missing fails the test.
"""

import base64
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INSTALLED = Path(os.environ.get("HYPERSLAB_TEST_SERVERS", ROOT / "build" / "servers"))
WITH_MINIO = bool(os.environ.get("CI") or shutil.which("micromamba"))
BUCKET = "weather"
AZURE_ACCOUNT = "slabtest"
AZURE_KEY = base64.b64encode(b"a key that only the emulator knows").decode()

NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    log_format short '$server_protocol $connection $status $request_uri';
    access_log access.log short;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        root www;
    }}
}}
"""


@dataclass(frozen=True)
class Remote:
    """A folder on a server, and what a client needs to reach it."""

    url: str
    storage_options: dict  # for hyperslab, and for s3fs or adlfs
    endpoint: str
    put: Callable[[str, bytes], object]  # stores an object by its key in the bucket
    prefix: str = ""
    home: Path | None = None

    def write(self, name, data):
        """Stores one object through another client and returns its URL."""
        self.put(f"{self.prefix}/{name}", data)
        return f"{self.url}/{name}"

    def upload(self, path):
        """Copies a file or a tree through another client and returns its URL."""
        for file in [path] if path.is_file() else path.rglob("*"):
            if file.is_file():
                self.write(file.relative_to(path.parent).as_posix(), file.read_bytes())
        return f"{self.url}/{path.name}"

    def fresh(self):
        prefix = uuid.uuid4().hex[:12]
        return replace(self, url=f"{self.url}/{prefix}", prefix=prefix)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url, data=None, content_type="application/octet-stream"):
    request = urllib.request.Request(url, data, {"Content-Type": content_type})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as reply:
        return reply.read()


@contextlib.contextmanager
def running(command, port, home, **env):
    """Runs a server for the length of the block, which starts once `port` is open."""
    if not shutil.which(command[0]):
        pytest.fail(f"{command[0]} is missing: see scripts/install-servers.sh")
    log = home / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=home,
            env={**os.environ, "LD_PRELOAD": "", **env},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 180
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def aws_client(service, endpoint, key, secret):
    import botocore.config
    import botocore.session

    return botocore.session.Session().create_client(
        service,
        region_name="us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=botocore.config.Config(retries={"max_attempts": 10}),
    )


def s3_bucket(endpoint, key, secret):
    client = aws_client("s3", endpoint, key, secret)
    client.create_bucket(Bucket=BUCKET)
    return Remote(
        f"s3://{BUCKET}",
        {"key": key, "secret": secret, "endpoint_url": endpoint},
        endpoint,
        lambda name, data: client.put_object(Bucket=BUCKET, Key=name, Body=data),
    )


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory):
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [INSTALLED / "python/bin/moto_server", "-H", "127.0.0.1", "-p", port]
    # The three calls that make a user go unchecked. Every later one must be signed.
    with running(command, port, tmp_path_factory.mktemp("moto"), INITIAL_NO_AUTH_ACTION_COUNT="3"):
        iam = aws_client("iam", endpoint, "none", "none")
        iam.create_user(UserName="tester")
        allow = {"Effect": "Allow", "Action": "*", "Resource": "*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allow]})
        iam.put_user_policy(UserName="tester", PolicyName="all", PolicyDocument=policy)
        key = iam.create_access_key(UserName="tester")["AccessKey"]
        yield s3_bucket(endpoint, key["AccessKeyId"], key["SecretAccessKey"])


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    port, home = free_port(), tmp_path_factory.mktemp("minio")
    command = [INSTALLED / "minio/bin/minio", "--certs-dir", home / "certs", "server", "data"]
    command += ["--address", f"127.0.0.1:{port}"]
    key, secret = "tester", "a/secret+for=minio"
    env = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret}
    env |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
    with running(command, port, home, **env):
        yield s3_bucket(f"http://127.0.0.1:{port}", key, secret)


@pytest.fixture(scope="session")
def azurite_server(tmp_path_factory):
    from azure.storage.blob import ContainerClient

    port = free_port()
    endpoint = f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"
    command = [INSTALLED / "azurite/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1"]
    command += ["--blobPort", port, "--disableTelemetry", "--inMemoryPersistence"]
    command += ["--skipApiVersionCheck", "--silent"]
    accounts = f"{AZURE_ACCOUNT}:{AZURE_KEY}"
    with running(command, port, tmp_path_factory.mktemp("azurite"), AZURITE_ACCOUNTS=accounts):
        connection = (
            f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};"
            f"AccountKey={AZURE_KEY};BlobEndpoint={endpoint};"
        )
        with ContainerClient.from_connection_string(connection, BUCKET) as container:
            container.create_container()
            yield Remote(
                f"az://{BUCKET}",
                {"connection_string": connection},
                endpoint,
                lambda name, data: container.upload_blob(name, data, overwrite=True),
            )


@pytest.fixture(scope="session")
def gcs_server(tmp_path_factory):
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [INSTALLED / "python/bin/gcp-storage-emulator", "start", "--host", "127.0.0.1"]
    command += ["--port", port, "--in-memory", "--quiet", "--default-bucket", BUCKET]
    upload = f"{endpoint}/upload/storage/v1/b/{BUCKET}/o?uploadType=media&name="
    with running(command, port, tmp_path_factory.mktemp("gcs")):
        yield Remote(
            f"gs://{BUCKET}",
            {"token": "anon", "endpoint_url": endpoint},
            endpoint,
            lambda name, data: fetch(upload + urllib.parse.quote(name, safe=""), data),
        )


@pytest.fixture(scope="session")
def nginx_server(tmp_path_factory):
    port, home = free_port(), tmp_path_factory.mktemp("nginx")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    certify += " -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(certify.split(), cwd=home, check=True, capture_output=True)
    (home / "nginx.conf").write_text(NGINX_CONF.format(port=port))

    def put(name, data):
        path = home / "www" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with running([nginx, "-p", home, "-e", "stderr", "-c", "nginx.conf"], port, home):
        url = f"https://127.0.0.1:{port}"
        yield Remote(url, {"verify": str(home / "cert.pem")}, url, put, home=home)


@pytest.fixture
def s3(moto_server):
    return moto_server.fresh()


@pytest.fixture
def minio(minio_server):
    return minio_server.fresh()


@pytest.fixture
def azure(azurite_server):
    return azurite_server.fresh()


@pytest.fixture
def gcs(gcs_server):
    return gcs_server.fresh()


@pytest.fixture
def nginx(nginx_server):
    return nginx_server.fresh()


CLOUDS = ["s3", "azure", "gcs", *(["minio"] if WITH_MINIO else [])]


@pytest.fixture(params=CLOUDS)
def cloud(request):
    return request.getfixturevalue(request.param)


@dataclass(frozen=True)
class ObjectServer:
    url: str
    process: subprocess.Popen

    def traffic(self):
        """{path: [requests, bytes]} since the last call."""
        return json.loads(fetch(f"{self.url}/_stats"))

    def stop(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def serve():
    """serve(folder, latency=0, faults=0) starts an ObjectServer that lasts for the test."""
    with contextlib.ExitStack() as stack:

        def start(folder, latency=0.0, faults=0.0, rate=1e10):
            command = [sys.executable, ROOT / "bench/object_server.py", folder]
            command += [f"--latency={latency}", f"--faults={faults}", f"--rate={rate}"]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return ObjectServer(process.stdout.readline().strip(), process)

        yield start
