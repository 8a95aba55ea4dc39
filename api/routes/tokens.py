"""Giving out and revoking tokens."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from acquisition.capture import lockouts
from acquisition.collection.fields import Text
from acquisition.storage import tokens
from acquisition.storage.tokens import Role
from api.access import ADMIN, OPERATOR, Anyone, TheService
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
    """Only its hash is stored, so this answer is the one time that the token is shown."""
    row, secret = tokens.create(service.store, body.role, body.name)
    return NewToken(**dict(TokenView.model_validate(row)), token=secret)


@router.get("", dependencies=[ADMIN])
def list_tokens(service: TheService) -> Page[TokenView]:
    """Oldest first, the revoked ones too."""
    return Page(items=[TokenView.model_validate(row) for row in tokens.listing(service.store)])


@router.get("/me")
def own_token(caller: Anyone) -> TokenView:
    """The token that this request was sent with."""
    return TokenView.model_validate(caller)


@router.delete("/{token_id}", status_code=204, dependencies=[ADMIN])
def revoke_token(service: TheService, token_id: Text) -> None:
    """Its waiting calls and its streams end too."""
    tokens.revoke(service.store, token_id)


@router.delete("/{token_id}/lockout", status_code=204, dependencies=[OPERATOR])
def clear_lockout(service: TheService, token_id: Text) -> None:
    """Let a kiosk work again, and forget the attacks that it met. `/box` lists the lock-outs."""
    lockouts.clear(service.store, token_id)
