"""Giving out and revoking tokens."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from acquisition.storage import tokens
from acquisition.storage.tokens import Role
from api.access import ADMIN, Anyone, TheService
from api.views import Page, View
from swirbox.strict import Strict

router = APIRouter(prefix="/tokens", tags=["tokens"])


class TokenRequest(Strict):
    role: Role
    name: str = Field("", max_length=100)


class TokenView(View):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class NewToken(TokenView):
    token: str = Field(description="Shown this once.")


@router.post("", status_code=201, dependencies=[ADMIN])
def create_token(service: TheService, body: TokenRequest) -> NewToken:
    row, secret = tokens.create(service.store, body.role, body.name)
    return NewToken(**dict(TokenView.model_validate(row)), token=secret)


@router.get("", dependencies=[ADMIN])
def list_tokens(service: TheService) -> Page[TokenView]:
    return Page(items=[TokenView.model_validate(row) for row in tokens.listing(service.store)])


@router.get("/me")
def own_token(caller: Anyone) -> TokenView:
    return TokenView.model_validate(caller)


@router.delete("/{token_id}", status_code=204, dependencies=[ADMIN])
def revoke_token(service: TheService, token_id: str) -> None:
    tokens.revoke(service.store, token_id)
