"""The commands `demo` and `serve`."""

import os
import sys
from typing import Annotated

from .declaring import Group, option, plain_command
from .options import ConfigOption, StoreOption, Text, leading
from .output import say

app = Group()

DEMO_STORE = "covaudit-demo.db"

HostOption = Annotated[str, option("--host ADDRESS", "Any but a loopback address needs sign-in.")]
PortOption = Annotated[int, option("--port N", "0 takes a free one.")]


@plain_command(app)
def demo(
    no_serve: Annotated[bool, option("--no-serve", "Only fill the store.")] = False,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8501,
    store: Annotated[
        Text, option("--store PATH|URL", f"Default: COVAUDIT_STORE, else {DEMO_STORE}.")
    ] = None,
    config: Annotated[
        Text, option("--config FILE", "Settings. By default the demo uses none.")
    ] = None,
) -> None:
    """Fill a demo store with a simulated utility's year, and open the dashboard on it."""
    from ..actions.audit import Audit
    from ..demo.filling import fill

    store = store or leading.get("store") or os.environ.get("COVAUDIT_STORE") or DEMO_STORE
    # Everyday settings would pull real sources into the demo, and page real people about it.
    config = config or leading.get("config") or os.devnull
    with Audit(store, config=config) as audit:
        fill(audit, tell=say)
    if not no_serve:
        _serve(host, port, store, config, open_browser=sys.stderr.isatty())


@plain_command(app)
def serve(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8501,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve the dashboard, the HTTP API, /metrics and /healthz."""
    _serve(host, port, store or leading.get("store"), config or leading.get("config"))


def _serve(host: str, port: int, store: Text, config: Text, *, open_browser: bool = False) -> None:
    """In this very process, so any signal that stops the command stops the server."""
    from ..dashboard import server

    # Streamlit runs the pages as scripts, which can be told only through the environment.
    chosen = {"COVAUDIT_STORE": store, "COVAUDIT_CONFIG": config}
    os.environ.update({name: value for name, value in chosen.items() if value})
    server.run(host, port, open_browser=open_browser)
