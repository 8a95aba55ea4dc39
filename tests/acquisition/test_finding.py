"""Pages and counts come from tables that triggers keep. They must agree with a plain query."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import product
from unittest.mock import patch

import pytest
from sqlalchemy import delete, insert, update

from acquisition.collection import counts, paging
from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture

DAY = datetime(2025, 1, 1, tzinfo=UTC)
VALUES = {
    "label": ["bona_fide", "attack", None],
    "decision": ["bona_fide", "attack", "undecided"],
    "finger": [1, 10, None],
    "site": ["A", "A|", None],
    "excluded": [False, False, True],
    "origin": ["hardware", "hardware", "replay"],
}
FIXED = {"simulated": False, "sequence": "", "channels": {}, "size_bytes": 0, "quality": []}


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


@patch.object(paging, "RECENT", 10)
def test_pages_and_counts_agree_with_a_plain_query(store):
    chance = random.Random(0)
    rows = [
        {"id": f"{n:032x}", "sequence_s": 1, "total_s": 1, **FIXED}
        | {"created_at": DAY + timedelta(hours=n - 100 * (n > 200))}  # the clock is set back
        | {name: chance.choice(values) for name, values in VALUES.items()}
        for n in range(300)
    ]
    with store.writing() as db:
        db.execute(insert(Capture), rows)
        db.execute(update(Capture).where(Capture.number % 7 == 0).values(finger=2, excluded=False))
        db.execute(delete(Capture).where(Capture.number % 11 == 0))
    with store.reading() as db:
        everything = db.scalars(Filter().query()).all()
    times = [DAY + timedelta(hours=hours) for hours in (-50, 30, 150, 400)]
    choices = VALUES | {"since": times, "until": times, "contradicts": [True, False]}
    for since, until in product(times, repeat=2):
        inside = [r for r in everything if since <= r.created_at < until and not r.excluded]
        assert counts.count(store, Filter(since=since, until=until)).total == len(inside)
    for _ in range(40):
        names = chance.sample(sorted(choices), chance.randrange(4))
        which = Filter(**{name: chance.choice(choices[name]) for name in names})
        with store.reading() as db:
            expected = db.scalars(which.query().order_by(Capture.number.desc())).all()
        found, after, limit = [], 2**30, chance.choice([7, 60])
        while after:
            page, after = paging.page(store, which, after, limit)
            found += page
        assert [row.id for row in found] == [row.id for row in expected], which
        assert which.contradicts is None or all(r.contradicts == which.contradicts for r in found)
        counted = (row for row in expected if row.excluded == bool(which.excluded))
        assert counts.count(store, which).by_label == Counter(r.label or "none" for r in counted)
