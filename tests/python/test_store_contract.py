"""Runs the C contract suite of the stores against real servers."""

import datetime
import json
import os
import subprocess
from pathlib import Path

from azure.storage.blob import generate_container_sas

import servers

BUILD = Path(os.environ.get("HYPERSLAB_BUILD", servers.ROOT / "build" / "dev"))


def check_contract(url, options, *more):
    command = [BUILD / "tests" / "test_store_contract", url, json.dumps(options), *more]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr


def test_cloud(cloud):
    more = ["--gcs-emulator"] if cloud.url.startswith("gs:") else []
    check_contract(cloud.url, cloud.storage_options, *more)


def test_azure_by_https_form_and_sas(azure):
    sas = generate_container_sas(
        servers.AZURE_ACCOUNT,
        servers.BUCKET,
        account_key=servers.AZURE_KEY,
        permission="racwdl",
        expiry=datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1),
    )
    check_contract(f"{azure.endpoint}/{servers.BUCKET}/{azure.prefix}?{sas}", {})


def test_nginx_with_tls_and_http2(nginx):
    folder = nginx.home / "www" / nginx.prefix
    folder.mkdir(parents=True)
    check_contract(nginx.url, nginx.storage_options, folder)
    log = (nginx.home / "access.log").read_text().splitlines()
    lines = [line.split() for line in log if nginx.prefix in line]
    assert {line[0] for line in lines} == {"HTTP/2.0"}
    assert len({line[1] for line in lines}) < len(lines) / 10, "connections are not reused"


def test_object_server(serve, tmp_path):
    check_contract(serve(tmp_path).url, {}, tmp_path)
