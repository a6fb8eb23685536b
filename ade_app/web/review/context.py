"""What the review routes are handed."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from ade_app.web.service import Service


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _reviewer(request: Request) -> str | None:
    name: str | None = request.state.reviewer
    return name


App = Annotated[Service, Depends(_service)]
Reviewer = Annotated[str, Depends(_reviewer)]
Anyone = Annotated[str | None, Depends(_reviewer)]
RowId = Annotated[int, Field(ge=0, lt=2**63)]
Key = Annotated[str, Field(pattern=r"^[\w-]{8,64}$")]


class Asked(BaseModel):
    """The page sends all of a form's fields, of which a route takes those that it needs."""

    model_config = ConfigDict(extra="ignore", frozen=True)
