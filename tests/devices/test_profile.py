import pytest

from devices.profile import load_profile


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "box.toml").write_text(text)
        return load_profile(path)

    return load


def test_a_station_s_profile_is_laid_over_the_paper_s(load):
    profile = load('\ufeff[cameras.swir]\r\nserial = "7"\r\nsettings = { TriggerMode = "On" }')
    assert (profile.cameras["swir"].serial, profile.cameras["swir"].width) == ("7", 320)
    settings = profile.cameras["swir"].settings
    assert [key for key in settings if not key.endswith("?")] == ["TriggerMode"]
    assert settings["GainControl?"] == "Manual"
    assert (
        "GainControl?"
        not in load("cameras.swir.settings.GainControl = []").cameras["swir"].settings
    )
    assert profile.cameras["visible"] == load_profile().cameras["visible"]


def test_lights_and_cameras_can_be_removed_and_added(load):
    profile = load("""
        [lights]
        swir_1300 = false
        laser_1310 = false
        nir_1000 = { pin = 7, camera = "swir", on_us = 2000, max_on_us = 5000 }
    """)
    assert profile.lights["nir_1000"].wavelength_nm == 1000
    assert profile.cameras["visible"].sees == ("visible", "nir_940", "nir_1000")
    assert not {"swir_1300", "laser_1310"} & {*profile.lights, *profile.cameras["swir"].sees}
    assert profile.presence.light == "swir_1200"
    assert load("cameras.visible = false").cameras["swir"].sees[0] == "swir_1200"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras.swir.serail = '7'", "cameras.swir: there is no setting 'serail'.*mean serial"),
        ("lights.visible.pin = 3", "cameras.swir and lights.visible are both on pin 3"),
        ("lights.laser_1310.pin = 13", "laser_1310.pin.*12"),
        ("cameras.swir.roi.x = 30", "outside the 320 x 256 frame"),
        ("presence.light = 'laser_1310'", "must not be the laser"),
        ("presence.light = 'swir_130'", "Did you mean swir_1300"),
        ("lights.visible.camera = 'swir'", "a camera that sees visible, at 550 nm"),
        ("lights.swir_1201 = false", "false to remove a built-in one. Did you mean swir_1200"),
        ("lights.visible = 0", "lights.visible must be a table"),
        ("lights.red = {pin=11, camera='visible', on_us=100, max_on_us=100}", "red.wavelength_nm"),
        ("lights = 3", "lights must be a table"),
        ("lights.visible.wavelength_nm = 1800", "lights.visible.wavelength_nm.*1700"),
        ("lights.swir_1300 = false\npresence.light = 'swir_130'", "no light 'swir_130'"),
    ],
)
def test_an_unsound_profile_is_refused_with_the_cause(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text)
