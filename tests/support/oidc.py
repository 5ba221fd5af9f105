"""An OpenID Connect provider, and nginx with TLS, both on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from browser import PATIENCE
from machine import free_port, unavailable
from serving import APPROVER_OID

ROOT = Path(__file__).parents[2]
# It needs an older Authlib than Streamlit does, and so an environment of its own.
_HOME, _PACKAGES = ROOT / "build" / "oidc-provider", ("oidc-provider-mock==0.3.4", "authlib<1.7")
PEOPLE = {
    "viewer": {"email": "viewer@regulator.example"},
    "operator": {"email": "operator@utility.example", "groups": ["operations"]},
    "approver": {"email": "approver@utility.example"},
    "stranger": {"email": "stranger@elsewhere.example"},
}
PEOPLE = {name: claims | {"email_verified": True} for name, claims in PEOPLE.items()}
# As Microsoft's "ID token claims reference" has them: no email_verified, and groups by their ids.
_ENTRA = {
    "ver": "2.0",
    "tid": "aaaabbbb-0000-cccc-1111-dddd2222eeee",
    "oid": "cccccccc-0000-1111-2222-dddddddddddd",
    "name": "An employee",
    "preferred_username": "employee@utility.example",
    "email": "approver@utility.example",  # "isn't guaranteed to be correct"
}
# As Keycloak's Group Membership mapper writes them by default: with their full path.
_KEYCLOAK = {"typ": "ID", "azp": "covaudit", "preferred_username": "kc", "email_verified": False}
PEOPLE |= {
    "entra-role": _ENTRA | {"roles": ["Operator"]},
    "entra-id": _ENTRA | {"oid": APPROVER_OID, "groups": [str(UUID(int=n)) for n in range(200)]},
    "entra-overage": _ENTRA | {"_claim_names": {"groups": "src1"}},
    "keycloak-group": _KEYCLOAK | {"groups": ["/operations"]},
    "keycloak-subgroup": _KEYCLOAK | {"groups": ["/east/operations"]},
}


def _installed():
    program = _HOME / "bin" / "oidc-provider-mock"
    if not program.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        for step in (
            ["venv", "--allow-existing", "--python", sys.executable, _HOME],
            ["pip", "install", "--python", _HOME / "bin" / "python", *_PACKAGES],
        ):
            ran = subprocess.run([*uv, *step], capture_output=True, text=True)
            if ran.returncode:
                unavailable(f"The OIDC provider could not be installed: {ran.stderr}")
    return program


@contextmanager
def _listening(command, port):
    with subprocess.Popen(command) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


@contextmanager
def provider():
    """Gives its issuer's address."""
    port = free_port()
    people = (claims | {"sub": name} for name, claims in PEOPLE.items())
    options = [f"--user-claims={json.dumps(claims)}" for claims in people]
    with _listening([_installed(), "--host=127.0.0.1", f"--port={port}", *options], port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def proxy(port, behind):
    """Runs the example's own configuration in the present folder, with a new certificate."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nginx or not shutil.which("openssl"):
        unavailable("nginx or openssl is not installed")
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=test"
    )
    subprocess.run(certify.split(), check=True, capture_output=True)
    site = (ROOT / "examples" / "deployment" / "nginx.conf").read_text()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/covaudit/", "")
    assert "listen 127.0.0.1" in site
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {scratch}\n{site.replace('http://127.0.0.1:8501', behind)} }}"
    )
    with _listening([nginx, "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf"], port):
        yield
