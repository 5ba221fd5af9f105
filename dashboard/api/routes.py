"""The HTTP routes beside the pages."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Route

from covaudit.actions.audit import Audit


def routes(audit: Audit) -> list[BaseRoute]:
    def health(_: Request) -> JSONResponse:
        audit.version()
        return JSONResponse({"status": "ok"})

    return [Route("/healthz", health)]
