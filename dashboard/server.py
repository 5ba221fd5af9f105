"""The program behind `covaudit serve`: pages and HTTP routes from one process."""

import gc
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import streamlit as st
import uvicorn
from altair.utils import schemapi
from starlette.middleware import Middleware
from streamlit.web.bootstrap import load_config_options

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.settings.access import is_loopback

from .api.routes import routes
from .guard import Guard
from .oidc import SignIn, check_settings
from .session import shared_audit
from .theme import OPTIONS

# These outrank any config.toml or STREAMLIT_ variable on the machine.
SAFE_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "runner.magicEnabled": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.trustedUserHeaders": {},
}


def serve(audit: Audit, host: str, port: int, *, open_browser: bool = False) -> None:
    settings = audit.settings
    if not is_loopback(host) and not settings.access.oidc:
        raise InputError(
            f"On {host or 'every address'}, anyone on the network could read and change the "
            "store. Configure sign-in under [access.oidc], or leave out --host."
        )
    middleware = [Middleware(Guard, audit=audit)]
    if provider := settings.access.oidc:
        check_settings(settings, provider)
        middleware.append(Middleware(SignIn, audit=audit, provider=provider))
    if audit.has_store():
        audit.version()  # a store that cannot be used should stop the start, not each page
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        address = {"server.address": host, "server.port": port}
        load_config_options({**OPTIONS, **SAFE_OPTIONS, **address})
        script = Path(__file__).with_name("app.py")
        app = st.App(script, routes=routes(audit), middleware=middleware)
        local = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving {audit.store.name} at {local} (Ctrl+C stops it).", file=sys.stderr)
        if provider:
            print(f"People sign in at {settings.dashboard_url}.", file=sys.stderr)
        if open_browser:
            _open_browser(settings.dashboard_url if provider else local)
        # `App.run` is not used: it may move to another port and look up the public address.
        config = uvicorn.Config(
            app, log_level="warning", server_header=False, timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run(sockets=[listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0].rstrip(".")
        raise InputError(
            f"Port {port} of {host} cannot be used: {cause}. Choose another with --port or --host."
        ) from None
    # Accepted sockets inherit this. Without it a reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _open_browser(url: str) -> None:
    """In a process of its own without the terminal, which a text browser would take over."""
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", "webbrowser", "-t", url]
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def run(host: str, port: int, *, open_browser: bool = False) -> None:
    """Serve the store that the environment names, until the process is told to stop."""
    # Ends as Ctrl+C does: until a SQLite store is closed, its file lacks the newest changes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    schemapi.disable_debug_mode()  # the tests check the charts against their schema
    gc.freeze()  # what was imported stays, and need not be searched for cycles again
    try:
        with suppress(KeyboardInterrupt):
            serve(shared_audit(), host, port, open_browser=open_browser)
    finally:
        st.cache_resource.clear()  # closes the store
