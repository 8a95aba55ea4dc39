"""A kiosk that keeps meeting attacks must wait. Its token's row remembers, through a restart."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Token

ATTACKS = 3
WITHIN_S = 300
FIRST_WAIT_S = 30
LONGEST_WAIT_S = 900
FORGOTTEN_AFTER = timedelta(hours=1)  # from the end of a wait; the next one is then the first


def count_attack(token: Token, now: datetime) -> None:
    at_s = now.timestamp()
    recent = [then_s for then_s in token.attacks_at if abs(at_s - then_s) <= WITHIN_S]
    token.attacks_at = [*recent, at_s][-ATTACKS:]
    if len(token.attacks_at) == ATTACKS:
        again = token.locked_until and now < token.locked_until + FORGOTTEN_AFTER
        token.lockout_s = min(2 * token.lockout_s, LONGEST_WAIT_S) if again else FIRST_WAIT_S
        token.locked_until = now + timedelta(seconds=token.lockout_s)


def wait_s(token: Token, now: datetime | None = None) -> int:
    if not token.locked_until:
        return 0
    left_s = math.ceil((token.locked_until - (now or datetime.now(UTC))).total_seconds())
    # More than the whole wait is left only after the clock was set back.
    return left_s if 0 < left_s <= token.lockout_s + 1 else 0


def locked_out(store: Store) -> Sequence[Token]:
    query = select(Token).filter_by(revoked_at=None).where(Token.locked_until > datetime.now(UTC))
    with store.reading() as db:
        return [token for token in db.scalars(query.order_by(Token.created_at)) if wait_s(token)]


def clear(store: Store, token_id: str) -> None:
    with store.writing() as db:
        token = row_of(db, Token, token_id)
        token.attacks_at, token.locked_until, token.lockout_s = [], None, 0
