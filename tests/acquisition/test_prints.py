import io
import json
import struct
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from acquisition.recording.header import Header
from acquisition.recording.prints import extract, from_photo, shows_ridges
from api.cli import app
from benchmarks.photos import photograph
from simulators.dataset import recording, synthesise
from simulators.scene import Presentation
from tests.acquisition import tiny
from tests.matcher import MATCH, minutiae


def taken(seed, box_seed=None, **more):
    return extract(
        recording(Presentation(seed=seed, **{"person": 1, "finger": 2} | more), box_seed)
    )


def score(a, b):
    return minutiae(a).compare(minutiae(b))


def command(*args):
    return CliRunner().invoke(app, ["print", *map(str, args)], catch_exceptions=False).output


@pytest.fixture(scope="module")
def first():
    return taken(1)


@pytest.fixture(scope="module")
def photo():
    return recording(Presentation()).corrected("visible")[0]


def test_a_finger_matches_itself_on_another_box_and_no_other_finger(first):
    assert first.quality > 70
    assert score(first.pixels, taken(2, box_seed=3).pixels) > 2 * MATCH
    assert score(first.pixels, taken(2, finger=3).pixels) < MATCH


def test_a_contact_print_comes_back_as_it_went_in_and_not_mirrored(first):
    again = taken(3, person=2, ridges=first.png()).pixels
    assert score(first.pixels, again) > 2 * MATCH > 2 * score(first.pixels[:, ::-1], again)


def test_marks_on_a_round_finger_are_upright_mirrored_dark_and_evenly_spaced_at_500_ppi():
    y, x = np.indices((500, 1200), np.float32)
    along, across = (x - 60) / 25, (y - 250) / 25  # in mm
    side = np.clip(across / 8, -1, 1)
    finger = np.hypot(np.maximum(1 - along / 10, 0), side) < 1
    angle = np.linspace(-np.pi / 2, np.pi / 2, 999)
    arc = 8 * np.cumsum(np.hypot(np.cos(angle), 0.7 * np.sin(angle))) * np.pi / 998
    # Bright lines half a millimetre apart on the skin, which stop where a patch is bare.
    lines = np.cos(np.interp(side, np.sin(angle), arc - arc[499]) * 2 * np.pi / 0.5)
    lines *= (np.hypot(along - 9, across + 3) > 2.5) * 0.1
    crease = 1 - 0.2 * np.exp(-4 * (along - 23) ** 2)
    noise = np.random.default_rng(0).normal(0, 0.01, x.shape)
    found = from_photo((finger * crease * (1 + lines) + noise).astype(np.float32), 25).pixels

    rows = np.flatnonzero((found < 255).any(axis=1))
    row = found[rows[-1] - 80].astype(float)
    crests = np.flatnonzero((row[1:-1] < row[:-2]) & (row[1:-1] <= row[2:]) & (row[1:-1] < 60)) + 1
    for part in crests[:6], crests[15:21], crests[-6:]:
        assert np.diff(part).mean() == pytest.approx(500 / 25.4 / 2, rel=0.06)
    middle = found.shape[1] // 2
    assert row[middle - 1 : middle + 1].mean() < 80
    patch = rows[-1] - round(14 * 500 / 25.4)  # 14 mm before the crease, where the print ends
    assert found[patch - 15 : patch + 15, middle - 75 : middle - 45].min() == 255
    assert found[patch - 15 : patch + 15, middle + 45 : middle + 75].mean() < 150


@pytest.mark.parametrize("noise", [0.002, 0.05])
def test_no_ridges_are_drawn_where_the_photo_shows_none(photo, noise):
    smooth = cv2.GaussianBlur(photo, (0, 0), 12)
    grain = np.random.default_rng(0).normal(0, noise, photo.shape).astype(np.float32)
    for px_mm in 1200 / 45, None:
        found = from_photo(smooth * (1 + grain), px_mm)
        assert found.quality == 0 and found.pixels.min() == 255


def test_quality_falls_with_the_score_and_a_print_that_cannot_match_is_not_usable(first):
    poor = [taken(2, defocus_mm=mm) for mm in (0, 2.6, 4)]
    scores = [score(first.pixels, found.pixels) for found in poor]
    assert poor[0].quality > poor[1].quality > poor[2].quality
    assert scores[0] > scores[1] > MATCH > scores[2]
    assert [found.usable for found in poor] == [True, True, False]


def test_only_skin_that_the_model_looked_at_is_shown(photo):
    coverage = np.ones((10, 30), bool)
    coverage[:, :8] = coverage[5:, :] = False  # the tip's 12 mm, and one side
    whole = from_photo(photo, 1200 / 45)
    part = whole.within(coverage)
    ink = part.pixels < 255
    assert np.flatnonzero(ink.any(axis=1))[0] > 12 * 500 / 25.4
    assert 100 < np.flatnonzero(ink.any(axis=0))[-1] < ink.shape[1] / 2 + 20
    assert 0 < part.quality < whole.quality / 2
    assert whole.within(coverage & False).pixels.min() == 255


def test_the_iso_record_and_the_png_hold_the_same_print(first):
    at = datetime(2026, 3, 4, 6, 7, 8, 9000, timezone(timedelta(hours=1)))
    record, picture = first.iso(at, finger=7), Image.open(io.BytesIO(first.png()))
    assert picture.mode == "L" and picture.info["dpi"] == pytest.approx((500, 500), abs=0.1)
    assert record[:62].hex() == "".join(
        [
            f"4649520030323000{len(record):08x}00010001{len(record) - 16:08x}",
            "07ea03040507080009",
            f"000000000001{first.quality:02x}00000000",
            "07000101f401f401f401f4080018",
            struct.pack(">HHI", *picture.size, picture.width * picture.height).hex(),
        ]
    )
    assert record[62:] == picture.tobytes()


@settings(max_examples=25)
@given(st.integers(1, 400), st.integers(1, 400), st.integers(0, 99), st.sampled_from([None, 27]))
def test_any_picture_without_a_finger_gives_an_unusable_print(height, width, seed, px_mm):
    rng = np.random.default_rng(seed)
    blotches = rng.random(rng.integers(1, 9, 2), np.float32) ** 4 * (seed % 9 > 0)
    found = from_photo(cv2.resize(blotches, (width, height)), px_mm)
    assert not found.usable and found.png()


def test_a_finger_that_points_the_wrong_way_gives_no_print(photo):
    assert [from_photo(np.rot90(photo, turns)).usable for turns in range(4)] == [1, 0, 0, 0]


def test_a_box_whose_photo_is_too_coarse_gives_no_print():
    assert not shows_ridges(Header.of(tiny.PLANS["default"], tiny.PROFILE, "hardware", {}))


@pytest.mark.parametrize(("seed", "form"), [(1, "JPEG"), (2, "PNG"), (3, "TIFF")])
def test_the_command_takes_an_outside_photo_as_it_was_saved(first, tmp_path, seed, form):
    grey, exif = photograph(first.pixels, seed), Image.Exif()
    if form == "JPEG":  # a phone stores it on its side
        exif[0x0112] = 6
        saved = Image.fromarray(np.rot90(grey)).convert("RGB")
    elif form == "PNG":  # cut out, with white beneath what is transparent
        ground = cv2.blur(grey, (9, 9)) < 25
        saved = Image.fromarray(np.dstack([grey | ground * np.uint8(255), ~ground * np.uint8(255)]))
    else:
        saved = Image.fromarray(grey * np.uint16(257))
    saved.save(tmp_path / "photo", form, exif=exif, quality=92 if form == "JPEG" else None)
    assert "quality" in command(tmp_path / "photo", "--out", tmp_path / "print.png")
    assert score(first.pixels, (tmp_path / "print.png").read_bytes()) > MATCH


def test_a_known_scale_sets_the_size_of_the_print(photo, tmp_path):
    cv2.imwrite(tmp_path / "photo.png", cv2.convertScaleAbs(photo, alpha=255))
    for ppi in 600, 750:
        command(tmp_path / "photo.png", "--out", tmp_path / f"{ppi}.png", "--ppi", ppi)
    large, small = (
        np.ptp(np.nonzero(cv2.imread(tmp_path / f"{n}.png") < 128)[1]) for n in (600, 750)
    )
    assert large / small == pytest.approx(750 / 600, rel=0.06)


def test_the_command_takes_a_capture_file(tmp_path):
    synthesise(tmp_path, 1, 0, 1, "no_laser")
    (source,) = tmp_path.glob("captures/*/*.h5")
    said = json.loads(command(source, "--out", tmp_path / "a.ISO", "--finger", 2, "--json"))
    record = (tmp_path / "a.ISO").read_bytes()
    assert record[35] == said["quality"] > 60 and record[40] == 2


@pytest.mark.parametrize(
    ("pixels", "out", "message"),
    [
        (np.zeros((99, 99)), "a.png", r"too poor to match \(quality 0\)\. Take it sharp"),
        (np.zeros((9, 99)), "a.png", "64 to 20000 pixels a side"),
        (np.zeros((99, 99)), "a.jpg", r"must end in \.png or \.iso"),
        (np.zeros((99, 99)), "photo.png", "is the source"),
        (None, "a.png", "neither a capture file nor a whole"),
    ],
)
def test_the_command_refuses_with_the_cause_and_writes_nothing(tmp_path, pixels, out, message):
    source = tmp_path / "photo.png"
    source.write_bytes(b"text" if pixels is None else cv2.imencode(".png", pixels.astype("u1"))[1])
    with pytest.raises(ValueError, match=message):
        command(source, "--out", tmp_path / out)
    assert list(tmp_path.iterdir()) == [source]
