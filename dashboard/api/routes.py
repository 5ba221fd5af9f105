"""The HTTP routes beside the pages, and their errors as JSON."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as RoutingError
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Route

from covaudit.actions.audit import Audit
from covaudit.actions.views import FRESH_SECONDS
from covaudit.errors import CovauditError, ForbiddenError, InputError, UnreachableError

from . import loading, metrics, reading
from .callers import Reader, server_audit
from .memory import Errand, Memory
from .schemas import ERRORS

PREFIX = "/api/v1"
_DESCRIPTION = f"{PREFIX}/openapi.json"


def routes(audit: Audit, errand: Errand) -> list[BaseRoute]:
    api = create_api(audit, errand)
    return [Route(path, api) for path in ("/api", "/api/{rest:path}", "/metrics", "/healthz")]


def create_api(audit: Audit, errand: Errand) -> FastAPI:
    api = FastAPI(
        title="covaudit",
        version=version("covaudit"),
        summary="Coverage, states, alerts and corrections of forecast intervals.",
        openapi_url=None,  # served below, behind a token; the viewers would load from a CDN
        redirect_slashes=False,
        responses=ERRORS,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (CovauditError, RequestValidationError, RoutingError, Exception), _refuse
        ),
    )
    api.state.audit, api.state.errand = audit, errand
    api.state.figures = Memory(audit.revision, at_once=3)
    api.state.states = Memory(lambda: _revision_of_states(audit), at_once=1)
    api.include_router(reading.router, prefix=PREFIX)
    api.include_router(loading.router(), prefix=PREFIX)
    api.include_router(metrics.router)

    @api.get(_DESCRIPTION)
    def description(_: Reader) -> dict[str, Any]:
        """This document."""
        return api.openapi()

    api.get("/healthz")(health)
    api.head("/healthz", include_in_schema=False)(health)
    return api


def _revision_of_states(audit: Audit) -> object:
    """Once a check has run, states change only with the next, however many loads come between."""
    if run := audit.last_check():
        return "checked", run.id, run.started_at
    return audit.version(), audit.now() // FRESH_SECONDS


def health(request: Request) -> dict[str, str]:
    """Whether the server can reach its store. It needs no token, and tells nothing else."""
    try:
        server_audit(request).version()
    except UnreachableError:
        raise HTTPException(503, "The store cannot be reached.") from None
    return {"status": "ok"}


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    status, text, headers = 500, "The server failed. Its log says why.", None
    if isinstance(error, CovauditError):
        refused = isinstance(error, InputError)
        status, text = (
            403 if isinstance(error, ForbiddenError) else 400 if refused else 503,
            str(error),
        )
    elif isinstance(error, RequestValidationError):
        status, text = 400, " ".join(map(_fault, error.errors()))
    elif isinstance(error, RoutingError):
        status, text, headers = error.status_code, error.detail, error.headers
        if not isinstance(error, HTTPException):
            text = f"There is no {request.method} {request.url.path}. See {_DESCRIPTION}."
    return JSONResponse({"error": str(text)}, status, headers)


def _fault(fault: dict[str, Any]) -> str:
    name = fault["loc"][min(1, len(fault["loc"]) - 1)]
    if fault["type"] == "extra_forbidden":
        return f"{name} is not a parameter of this route. See {_DESCRIPTION}."
    return f"{name}: {fault['msg']}."
