import numpy as np
import PIL.Image
import pytest

from acquisition.dataset import open_examples
from pad.data.audit import audit
from pad.data.images import half, image_examples, read_image
from pad.sample import NoAnswer
from tests.pad.toys import ridges, save

PRINT = ridges(np.random.default_rng(0))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("name", "subject", "species"),
    [
        ("Live/012_3_0.png", "12", None),
        ("ALIVE/012TamLIdx.BMP", "12", None),
        ("real/session 2/7.tiff", "7", None),
        ("LivDet2015/Bona fide/S03-1.jpeg", "s3", None),
        ("Spoof/Wood Glue/12_1.jpg", "12", "woodglue"),
        ("Fake/Real Skin/12_1.jpg", "12", "realskin"),
        ("Live/007/1.png", "7", None),
        ("Fake/User_07/Mix 1/1.png", "user_7", "mix1"),
        ("train_fake/thumb.tif", "thumb", "attack"),
    ],
)
def test_folders_give_the_label_and_the_name_gives_the_subject(tmp_path, name, subject, species):
    touch(tmp_path, name, "Live/Thumbs.db", "Live/._1.png", "__MACOSX/Live/1.png")
    (example,) = open_examples(tmp_path)
    assert (example.id, example.subject, example.species) == (name, subject, species)


def test_an_image_with_no_label_or_both_is_named_and_left_out(tmp_path):
    touch(tmp_path, "Live/1.png", "logo.png", "Live/Fake/2.png")
    (tmp_path / "Live/loop").symlink_to(tmp_path)
    examples, unlabelled = image_examples(tmp_path)
    assert ([e.id for e in examples], unlabelled) == (
        ["Live/1.png"],
        ["logo.png", "Live/Fake/2.png"],
    )


def test_a_folder_with_nothing_labelled_says_what_is_expected(tmp_path):
    with pytest.raises(ValueError, match="Live, Alive or Real"):
        open_examples(tmp_path)


def test_training_and_test_folders_are_told_apart(tmp_path):
    touch(tmp_path, "BiometrikaTrain/Live/1.png", "Testing/Live/2.png")
    examples = open_examples(tmp_path)
    assert (half(examples, "train"), half(examples, "test")) == (examples[:1], examples[1:])
    assert half(examples[:1], "test") == examples[:1]


def test_livdet_2013_needs_a_sensor_chosen_and_has_one_gelatine(tmp_path):
    for sensor in "Biometrika", "Italdata":
        touch(tmp_path, f"Training/{sensor}Train/Live/1.png", f"Testing/{sensor}Test/Live/2.png")
        touch(tmp_path, f"Training/{sensor}Train/Spoof/Gelatine/3.png")
        touch(tmp_path, f"Testing/{sensor}Test/Spoof/Gelatin/4.png")
    for root in tmp_path, tmp_path / "Training":
        with pytest.raises(ValueError, match=r"biometrika, italdata\. Choose one with --where"):
            open_examples(root)
    chosen = open_examples(tmp_path, where=["sensor=Italdata"])
    assert all("Italdata" in example.id for example in chosen)
    assert [example.species for example in chosen] == [None, "gelatine"] * 2
    assert len(open_examples(tmp_path, where=["sensor=*", "species=Gelatin"])) == 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_an_image_is_turned_as_its_exif_says(tmp_path, suffix):
    upright = (PRINT[:64] * 255).astype(np.uint8)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # stored a quarter turn anticlockwise
    quality = {"quality": 100} if suffix == "jpg" else {}
    PIL.Image.fromarray(np.rot90(upright)).save(
        path := tmp_path / f"p.{suffix}", exif=exif, **quality
    )
    np.testing.assert_allclose(read_image(path), upright / 255, atol=0.01)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("P", "bmp"), ("RGB", "png"), ("RGBA", "tif"), ("L", "jpg"), ("16", "png"), ("16", "tif")],
)
def test_every_pixel_format_gives_the_same_grey(tmp_path, mode, suffix):
    grey = (PRINT * 255).astype(np.uint8)
    image = PIL.Image.fromarray(grey * np.uint16(257) if mode == "16" else grey)
    if mode == "P":  # a palette that is no plain ramp
        image = PIL.Image.fromarray(255 - grey)
        image.putpalette(np.repeat(np.arange(256)[::-1], 3).tolist())
    elif mode != "16":
        image = image.convert(mode)
    image.save(path := tmp_path / f"print.{suffix}", quality=100 if suffix == "jpg" else None)
    np.testing.assert_allclose(read_image(path), grey / 255, atol=0.01 if suffix == "jpg" else 1e-6)


def test_blank_and_damaged_images_have_no_answer(tmp_path):
    save(tmp_path / "noisy.png", np.random.default_rng(0).normal(0.9, 0.005, (64, 64)))
    save(tmp_path / "cut.png", PRINT)
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:300])
    (tmp_path / "empty.png").touch()
    for name, why in ("noisy", "blank"), ("cut", "unreadable"), ("empty", "unreadable"):
        with pytest.raises(NoAnswer, match=why):
            read_image(tmp_path / f"{name}.png")


def test_copies_are_reported_and_become_one_subject(tmp_path):
    save(tmp_path / "Live/1_1.png", PRINT)
    save(tmp_path / "Fake/2_1.bmp", PRINT)
    save(tmp_path / "Live/2_2.png", PRINT.T)
    checked = audit(open_examples(tmp_path))
    assert checked.duplicates == [["Fake/2_1.bmp", "Live/1_1.png"]]
    assert {example.subject for example in checked.examples} == {"1"}
    assert "labelled as both classes" in checked.warnings[1]


@pytest.mark.parametrize("fake_platen", [0.9, 0.89])
def test_a_corner_that_gives_the_labels_away_is_reported(tmp_path, fake_platen):
    for person in range(25):
        rng = np.random.default_rng(person)
        for folder, platen in ("Live", 0.9), ("Fake", fake_platen):
            save(tmp_path / folder / f"{person}.png", np.pad(ridges(rng, platen), 16, "edge"))
    warnings = audit(open_examples(tmp_path)).warnings
    assert ["corner alone" in warning for warning in warnings] == [True] * (fake_platen != 0.9)
