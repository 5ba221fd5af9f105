"""The HTTP routes beside the pages, and their errors as JSON."""

from importlib.metadata import version
from typing import Any

from anyio import CapacityLimiter
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as RoutingError
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Route

from covaudit.actions.audit import Audit
from covaudit.errors import CovauditError, ForbiddenError, InputError, UnreachableError

from . import corrections, loading, prometheus, reading
from .cache import AnswerCache
from .callers import Reader, server_audit
from .reading import PagedTable
from .schemas import Error

PREFIX = "/api/v1"
_OPENAPI_PATH = f"{PREFIX}/openapi.json"


def routes(audit: Audit) -> list[BaseRoute]:
    api = create_api(audit)
    return [Route(path, api) for path in ("/api", "/api/{rest:path}", "/metrics", "/healthz")]


def create_api(audit: Audit) -> FastAPI:
    api = FastAPI(
        title="covaudit",
        version=version("covaudit"),
        summary="Coverage, states, alerts and corrections of forecast intervals.",
        openapi_url=None,  # served below, behind a token; the viewers would load from a CDN
        redirect_slashes=False,
        responses={"default": {"model": Error, "description": "The cause and the cure."}},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (CovauditError, RequestValidationError, RoutingError, Exception), _error_response
        ),
    )
    api.state.audit = audit
    api.state.figures = AnswerCache(audit.revision, PagedTable.cells, at_once=3)
    api.state.states = AnswerCache(audit.status_revision, PagedTable.cells, at_once=1)
    api.state.gauges = AnswerCache[bytes](audit.status_revision, len, at_once=1)
    # The store has one writer. Waiting here holds no thread, so readers are never starved.
    api.state.one_writer = CapacityLimiter(1)
    api.state.few_appliers = CapacityLimiter(2)  # each holds a whole request in memory
    api.include_router(reading.router, prefix=PREFIX)
    api.include_router(corrections.router, prefix=PREFIX)
    api.include_router(loading.router, prefix=PREFIX)
    api.include_router(prometheus.router)

    @api.get(_OPENAPI_PATH)
    def description(_: Reader) -> dict[str, Any]:
        """This document."""
        return api.openapi()

    api.get("/healthz")(health)
    api.head("/healthz", include_in_schema=False)(health)
    return api


def health(request: Request) -> dict[str, str]:
    """Whether the server can reach its store. It needs no token, and tells nothing else."""
    try:
        server_audit(request).version()
    except UnreachableError:
        raise HTTPException(503, "The store cannot be reached.") from None
    return {"status": "ok"}


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    status, text, headers = 500, "The server failed. Its log says why.", None
    if isinstance(error, ForbiddenError):
        status, text = 403, str(error)
    elif isinstance(error, CovauditError):
        status, text = 400 if isinstance(error, InputError) else 503, str(error)
    elif isinstance(error, RequestValidationError):
        status, text = 400, " ".join(map(_parameter_fault, error.errors()))
    elif isinstance(error, RoutingError):
        status, text, headers = error.status_code, error.detail, error.headers
        if not isinstance(error, HTTPException):
            text = f"There is no {request.method} {request.url.path}. See {_OPENAPI_PATH}."
    return JSONResponse({"error": str(text)}, status, headers)


def _parameter_fault(fault: dict[str, Any]) -> str:
    name = fault["loc"][min(1, len(fault["loc"]) - 1)]
    if fault["type"] == "extra_forbidden":
        return f"{name} is not a parameter of this route. See {_OPENAPI_PATH}."
    return f"{name}: {fault['msg']}."
