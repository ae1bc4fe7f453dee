"""Put the guard, the JSON API and the pages together."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from plotly.offline import get_plotlyjs
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from aerosource.console.guards import HEALTH, Guard, is_api
from aerosource.console.pages import alerts, answers, data, network, reference, sources, station
from aerosource.console.pages.rendering import refusal_page
from aerosource.console.refusals import RefusalError, refusal_of
from aerosource.console.routes import alerts as alert_routes
from aerosource.console.routes import answers as answer_routes
from aerosource.console.routes import corrections, library, results, session
from aerosource.console.routes.description import DESCRIPTION, describe
from aerosource.console.state import Console
from aerosource.version import __version__

_OWN, _REPORT = "aerosource.console", "aerosource.outputs.report"
STATIC = {
    "console.css": (_OWN, "static", "text/css"),
    "console.js": (_OWN, "static", "text/javascript"),
    "icon.svg": (_OWN, "static", "image/svg+xml"),
    "document.css": (_REPORT, "templates", "text/css"),
    "figures.js": (_REPORT, "templates", "text/javascript"),
    "plotly.js": ("", "", "text/javascript"),
}


def create_app(console: Console) -> FastAPI:
    # FastAPI's own pages for the API load scripts from the internet.
    app = FastAPI(
        title="aerosource",
        version=__version__,
        description=DESCRIPTION,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.console = console
    for routes in (results, answer_routes, library, alert_routes, corrections, session):
        app.include_router(routes.router, prefix="/api")
    for page in (network, station, answers, sources, alerts, data, reference):
        app.include_router(page.router, include_in_schema=False)
    app.add_api_route("/static/{name}", _static, include_in_schema=False)
    app.add_api_route(HEALTH, lambda: {}, include_in_schema=False)
    describe(app)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, lambda request, error: _refuse(request, refusal_of(error)))
    app.add_middleware(GZipMiddleware, minimum_size=20_000, compresslevel=1)
    app.add_middleware(Guard, addresses=console.addresses, logins=console.logins, answer=_refuse)
    return app


def _refuse(request: Request, refusal: RefusalError) -> Response:
    if refusal.status == 503:  # the store may have been restored
        request.app.state.console.network.reopen()
    if is_api(request) or refusal.parameter == "Host":
        return JSONResponse(refusal.as_json(), refusal.status, refusal.headers)
    return refusal_page(request, refusal)


def _static(name: str, request: Request) -> Response:
    if name not in STATIC:
        raise HTTPException(404)
    content, tag = _packed(name)
    headers = {"ETag": tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(content, headers=headers | {"Content-Encoding": "gzip"}, media_type=STATIC[name][2])
    return Response(gzip.decompress(content), headers=headers, media_type=STATIC[name][2])


@cache
def _packed(name: str) -> tuple[bytes, str]:
    package, folder, _ = STATIC[name]
    content = (files(package) / folder / name).read_bytes() if package else get_plotlyjs().encode()
    return gzip.compress(content, 4), f'"{hashlib.sha256(content).hexdigest()[:16]}"'
