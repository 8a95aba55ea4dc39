"""What a route depends on: the service, and a caller with a high enough role."""

from collections.abc import Callable
from typing import Annotated, get_args

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from acquisition.storage import tokens
from acquisition.storage.tables import Token
from acquisition.storage.tokens import Role
from api.service import Service

CHALLENGE = {"WWW-Authenticate": "Bearer"}


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _caller(request: Request, service: TheService, bearer: Bearer) -> Token:
    if token := bearer and tokens.find(service.store, bearer.credentials):
        request.state.token_id = token.id  # for `EndWhenRevoked`
        return token
    detail = "send `Authorization: Bearer TOKEN`, with a token from `swirbox token create`"
    raise HTTPException(401, detail, CHALLENGE)


def _at_least(role: Role) -> Callable[..., object]:
    allowed = get_args(Role)[get_args(Role).index(role) :]

    async def check(token: Annotated[Token, Security(_caller, scopes=[role])]) -> Token:
        if token.role not in allowed:
            raise HTTPException(403, f"this needs the role {' or '.join(allowed)}")
        return token

    return check


KIOSK, OPERATOR, ADMIN = (Depends(_at_least(role)) for role in get_args(Role))
Anyone = Annotated[Token, KIOSK]
Operator = Annotated[Token, OPERATOR]
Admin = Annotated[Token, ADMIN]
