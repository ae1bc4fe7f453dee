"""The Python API's results as JSON, and the limits of an answer's size."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fastapi import Response

from aerosource.console.jobs import Job
from aerosource.console.refusals import RefusalError

MOST_ROWS = 500_000
MEDIA = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pdf": "application/pdf",
}
DRAWINGS = {"chapter", "page", "figure", "drawn"}  # fields of results that are for pages
WARNINGS_HEADER, WARNINGS_SHOWN = "Aerosource-Warnings", 5


def answer(result: object, status: int = 200) -> Response:
    """A table is a list of its rows. Why it may be stale is in a header."""
    if isinstance(result, pd.DataFrame):
        headers = warnings_header(result.attrs.get("warnings", []))
        return Response(_rows(result), status, headers, "application/json")
    return Response(json.dumps(plain(result), separators=(",", ":")), status, media_type="application/json")


def warnings_header(warnings: list[str]) -> dict[str, str]:
    shown = [text[:300] for text in warnings[:WARNINGS_SHOWN]]
    return {WARNINGS_HEADER: json.dumps(shown)} if shown else {}


def attachment(path: Path, station: str, warnings: list[str]) -> Response:
    """A file to download, under its own name after the station's."""
    name = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', station)}-{path.name}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'} | warnings_header(warnings)
    return Response(path.read_bytes(), headers=headers, media_type=MEDIA[path.suffix])


def started(job: Job) -> Response:
    response = answer(job.as_json(), 202)
    response.headers["Location"] = f"/api/jobs/{job.id}"
    return response


def plain(value: Any) -> Any:
    """Times are written as in the exports, and what is unknown is null."""
    if isinstance(value, pd.DataFrame):
        return json.loads(_rows(value))
    if is_dataclass(value):
        shown = (each.name for each in fields(value) if each.name[0] != "_" and each.name not in DRAWINGS)
        return {name: plain(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | pd.Index):
        return [plain(each) for each in value]
    if value is pd.NaT:
        return None
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(table: pd.DataFrame) -> str:
    if len(table) > MOST_ROWS:
        raise RefusalError(400, f"an answer has at most {MOST_ROWS:,} rows; ask for a shorter period", "from")
    if not pd.api.types.is_integer_dtype(table.index) and len(table):
        table = table.reset_index(names=table.index.name or "source")
    return table.to_json(orient="records", date_format="iso", date_unit="s", double_precision=15)
