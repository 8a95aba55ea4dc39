"""Access tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import select

from acquisition.storage.store import Store
from acquisition.storage.tables import Token
from swirbox.errors import NotFound

Role = Literal["kiosk", "operator", "admin"]  # each may do all that the one before may


def create(store: Store, role: Role, name: str) -> tuple[Token, str]:
    secret = f"swx_{secrets.token_urlsafe(32)}"
    token = Token(name=name, role=role, sha256=_hash(secret))
    with store.writing() as db:
        db.add(token)
    return token, secret


def find(store: Store, secret: str) -> Token | None:
    with store.reading() as db:
        return db.scalar(select(Token).filter_by(sha256=_hash(secret), revoked_at=None))


def revoked(store: Store) -> set[str]:
    with store.reading() as db:
        return set(db.scalars(select(Token.id).where(Token.revoked_at.is_not(None))))


def listing(store: Store) -> Sequence[Token]:
    with store.reading() as db:
        return db.scalars(select(Token).order_by(Token.created_at)).all()


def revoke(store: Store, token_id: str) -> None:
    with store.writing() as db:
        if not (token := db.get(Token, token_id)):
            raise NotFound("token", token_id)
        token.revoked_at = token.revoked_at or datetime.now(UTC)


def _hash(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
