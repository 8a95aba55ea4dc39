import pytest

from tests.devices import camera_bench
from tests.devices.camera_bench import (
    ON_THE_WIRE,
    WRONG_TRIGGER,
    failure,
    only_basler,
    only_bobcat,
    same,
)

bench, name = camera_bench.bench, camera_bench.name


@only_bobcat
def test_a_tick_rate_of_zero_is_refused(bench):
    box = bench()
    box.simulated.registers["GevTimestampTickFrequency"] = 0
    assert "tick" in failure("bad_setting", box.camera.open)


@only_basler
def test_a_basler_that_keeps_what_a_viewer_left_spoils_its_frames(bench):
    box = bench(startup={}).armed()
    shot = box.send(1)
    assert not same(box.camera.next_frame(5), shot)


@only_bobcat
@pytest.mark.parametrize("left", ["GainControl?", "OffsetControl?", "TriggerInSkip?"])
def test_a_bobcat_that_keeps_what_a_viewer_left_spoils_its_frames(bench, left):
    box = bench(settings={left: []}).armed()
    box.simulated.deliver(shot := box.shot(1))
    frame = box.camera.next_frame(0.3)
    assert not (frame and same(frame, shot))


def test_a_profile_may_give_alternatives_and_optional_features(bench):
    settings = {"Flux?": 1, "Mode|AcquisitionMode": ["Forever", "Continuous"]}
    box = bench(settings=settings, exposure_feature="Shutter|ExposureTimeAbs").armed()
    assert box.reports == [100]


def test_the_packet_size_is_the_link_s_unless_the_profile_gives_one(bench):
    box = bench().armed()
    assert box.camera.features()["GevSCPSPacketSize"] == ("8192" if ON_THE_WIRE else "1500")
    box.camera.close()
    box.camera.profile = box.camera.profile.model_copy(
        update={"settings": {"GevSCPSPacketSize": 900}}
    )
    box.camera.open()
    assert box.camera.features()["GevSCPSPacketSize"] == "900"


def test_the_camera_s_xml_is_given_or_its_lack_explained(bench, name):
    box = bench()
    if name == "swir":
        assert box.camera.xml().encode() == box.simulated.registers.xml
    else:
        assert "not in its memory" in failure("no_xml", box.camera.xml)


def test_a_wrong_trigger_setting_means_no_frames(bench, name):
    box = bench(settings=[WRONG_TRIGGER[name]]).armed()
    box.send(1)
    assert box.reports == []
    assert box.camera.next_frame(0.02) is None


def test_arming_notices_a_setting_that_has_changed(bench, name):
    box = bench().armed()
    feature, value = WRONG_TRIGGER[name]
    box.camera._features.write(feature, value)
    assert f"{feature} is '{value}'" in failure("bad_setting", box.camera.arm, 100)
    assert box.reports == [100, None]


def test_every_bad_setting_is_named_in_one_error(bench, name):
    box = bench(
        height=0,
        exposure_feature="ExposureTimeAbz",
        temperature_feature="Warmth",
        tick_hz="TickRate",
        settings={"AcquisitionMode": "Forever", "GevSCPSPacketSize": "large", "heigth": 3},
    )
    message = failure("bad_setting", box.camera.open)
    for part in [
        "Height refused 0",
        "no feature ExposureTimeAbz. Did you mean ExposureTimeAbs",
        "no feature Warmth",
        "" if ON_THE_WIRE else "no feature TickRate",
        "AcquisitionMode refused 'Forever'",
        "Continuous",
        "GevSCPSPacketSize cannot hold",
        "no feature heigth. Did you mean Height",
        f"cameras.{name}",
    ]:
        assert part in message
    assert box.camera.features()  # it has let go of the camera


@pytest.mark.parametrize(
    "setting",
    [
        ("AcquisitionMode", 0),
        ("AcquisitionStart", True),
        ("GevSCPSPacketSize", 1500.5),
        ("GevSCPSPacketSize", 2**70),
        ("PayloadSize", 1),
        ("Root", 1),
        ("", 1),
        ("PayloadSize", "execute"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_refused(bench, setting):
    assert setting[0] in failure("bad_setting", bench(settings=[setting]).camera.open)


def test_an_exposure_out_of_range_is_refused(bench):
    assert "ExposureTimeAbs refused" in failure("bad_setting", bench().armed().camera.arm, 10**9)


def test_an_unknown_pixel_format_is_refused(bench):
    message = failure("bad_setting", bench(pixel_format="BayerRG12").camera.open)
    assert "'BayerRG12' is not one of Mono8" in message


def test_settings_cannot_change_the_frames_layout_behind_the_profile(bench):
    assert "Width" in failure("bad_setting", bench(settings={"Width": 32}).camera.open)


def test_features_need_no_open_and_change_nothing(bench):
    box = bench()
    before = box.camera.features()
    assert int(before["GevSCPSPacketSize"]) >= 8192
    assert before["Width"] != "64"
    assert box.camera.features() == before
    assert box.armed().camera.features()["Width"] == "64"
    assert box.reports == [100]


def test_check_gives_the_temperature_of_a_cooled_camera(bench, name):
    expected = {"visible": None, "swir": pytest.approx(15, abs=0.5)}[name]
    assert bench().armed().camera.check() == expected


@only_basler
def test_a_setting_that_waits_for_a_later_one_is_written_again(bench):
    box = bench(width=4096, startup={}, settings={"OffsetX": 0})
    assert box.armed().camera.features()["Width"] == "4096"


@only_bobcat
@pytest.mark.parametrize("drift", [("TriggerInMode", "FreeRunning"), ("Width", 32)])
def test_settings_are_read_from_the_camera_and_not_from_a_cache(bench, drift):
    box = bench().armed()
    box.simulated.registers[drift[0]] = drift[1]
    assert f"{drift[0]} is {drift[1]!r}" in failure("bad_setting", box.camera.arm, 100)


@only_bobcat
def test_a_write_that_the_camera_ignores_is_noticed(bench, monkeypatch):
    box = bench().armed()
    monkeypatch.setattr(box.simulated.producer.registers, "write", lambda address, data: None)
    assert "ExposureTimeAbs is 100.0, not 200" in failure("bad_setting", box.camera.arm, 200)


@only_bobcat
def test_a_write_that_the_camera_refuses_is_a_bad_setting_and_not_a_lost_camera(bench, monkeypatch):
    box = bench().armed()
    monkeypatch.setattr(box.simulated.producer.registers, "write", None)
    assert "ExposureTimeAbs refused 200" in failure("bad_setting", box.camera.arm, 200)
