import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from devices.profile import load_profile, profile_of
from simulators.scene import VARIATIONS, FleetBox, Presentation, Scene
from simulators.scene.fields import stream
from simulators.scene.ridges import orientation
from simulators.scene.speckle import BETA, MOVING, Speckle, blurring

BOX = load_profile()
SIZES = {
    "cameras": {
        "swir": {"width": 160, "height": 90, "roi": {"x": 5, "y": 20, "width": 150, "height": 50}},
        "visible": {
            "width": 200,
            "height": 99,
            "roi": {"x": 9, "y": 9, "width": 180, "height": 70},
        },
    }
}
SMALL = profile_of(SIZES)
BANDS = ["swir_1200", "swir_1300", "swir_1450", "swir_1550"]
PAD = np.s_[35:65, 70:130]  # of the fingertip, in SWIR pixels


@lru_cache(maxsize=8)
def scene(*args, **kwargs):
    return Scene(Presentation(*args, **kwargs))


def signal(scene, light, t_s=1.0, camera=None):
    """A whole frame less its dark, of full scale."""
    camera = camera or BOX.lights[light].camera
    lit = scene.expose(camera, 4000, {light: BOX.lights[light].on_us}, t_s)
    dark = scene.expose(camera, 4000, {}, t_s + 0.5)
    return (lit.astype(np.float32) - dark) / (2 ** BOX.cameras[camera].bits - 1)


def slot(scene, light, t_s=1.0):
    return signal(scene, light, t_s)[BOX.cameras[BOX.lights[light].camera].roi.slices]


def spectrum(scene):
    return np.array([np.median(slot(scene, band)[PAD]) for band in BANDS])


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def detail(image, sigma_px=6):
    return image - cv2.GaussianBlur(image, (0, 0), sigma_px)


def speckle(scene):
    """The contrast of a frame and of the mean of 32; correlation with the next frame and pixel."""
    dark = scene.expose("swir", 4000, {}, 0)
    frames = [scene.expose("swir", 4000, {"laser_1310": 4000}, 1 + i / 100) for i in range(32)]
    spot = (np.array(frames, np.float32) - dark)[:, 112:144, 144:176]
    spot = spot / cv2.GaussianBlur(spot.mean(axis=0), (0, 0), 6)
    next_frame, next_pixel = correlation(spot[1:], spot[:-1]), correlation(spot.T[1:], spot.T[:-1])
    return np.array([spot.std(), spot.mean(axis=0).std(), next_frame, next_pixel])


def encoded(pixels, form="PNG", mode=None, ppi=0):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, form, dpi=(ppi, ppi))
    return file.getvalue()


def test_the_species_are_those_of_the_papers_table():
    groups = {}
    for species, names in VARIATIONS.items():
        groups.setdefault(species.split("/")[0], []).append(len(names))
    assert groups == {
        "fakefinger": [2, 1, 3, 4, 2, 4, 3, 1],
        "overlay_opaque": [1, 1, 1, 2, 1, 1, 4, 1],
        "overlay_transparent": [1, 1, 2, 1, 1, 1, 1],
        "overlay_semi": [1, 1, 2, 1],
    }


def test_naming_a_presentation_loads_no_image_library():
    code = "import sys, simulators.scene as s; s.Presentation(); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("species", VARIATIONS)
def test_every_variation_shows_as_present_and_under_every_light(species):
    for seed, variation in enumerate(VARIATIONS[species]):
        attack = scene(species, seed, variation=variation)
        assert (slot(attack, "swir_1300") > 0.02).mean() > 0.7
        for name, light in BOX.lights.items():
            assert slot(attack, name).mean() > light.min_signal, (variation, name)


def test_skin_is_well_exposed_and_has_the_measured_spectrum():
    spectra = [spectrum(scene(seed=seed)) for seed in range(12)]
    mean = np.mean(spectra, axis=0)
    assert mean / mean[1] == pytest.approx(np.array([0.297, 0.357, 0.059, 0.094]) / 0.357, rel=0.1)
    for light in "visible", "nir_940", "swir_1200", "swir_1300":
        assert 0.25 < np.median(slot(scene(), light)) < 0.6
    assert (scene().expose("swir", 4000, {"laser_1310": 4000}, 1) == 65535).sum() < 20


@pytest.mark.parametrize("light", BOX.lights)
def test_an_empty_slot_is_dark_and_its_rim_is_not(light):
    roi = BOX.cameras[BOX.lights[light].camera].roi
    frame = signal(scene("none"), light)
    assert frame[roi.slices].mean() < 0.002
    assert frame[roi.y - 4 : roi.y, roi.slices[1]].mean() > 0.002
    assert abs(frame[: roi.y // 2].mean()) < 0.0001


@pytest.mark.parametrize("camera", BOX.cameras)
def test_a_camera_responds_to_the_lights_that_it_sees_and_no_others(camera):
    seen = {light for light in BOX.lights if signal(scene(), light, camera=camera).mean() > 0.001}
    assert seen == set(BOX.cameras[camera].sees)


def test_lights_add_in_proportion_to_their_on_time_until_the_sensor_saturates():
    def level(**on_us):
        return np.median(scene().expose("swir", 20_000, on_us, 1)[110:140, 100:200])

    dark = level()
    assert level(swir_1200=500, swir_1300=1000) - dark == pytest.approx(
        (level(swir_1200=2000) - dark) / 4 + (level(swir_1300=2000) - dark) / 2, rel=0.02
    )
    assert level(swir_1300=10_000) == 65535
    assert scene().expose("visible", 20_000, {"visible": 20_000}, 1).max() == 4095


def test_the_sensors_flaws_belong_to_the_box():
    a, b = (scene(seed=seed).expose("swir", 4000, {}, seed) for seed in (1, 2))
    assert (a.shape, a.dtype) == ((256, 320), np.uint16)
    good = (a > 0) & (a < 65535)
    assert (~good).sum() == 10 and (a[~good] == b[~good]).all()
    assert a[good].mean() == pytest.approx(11_600, rel=0.01)
    assert a[good].std() == pytest.approx(1_460, rel=0.05)
    assert correlation(a[good], b[good]) > 0.99


@pytest.mark.parametrize("t_s", [0, 3e7])
def test_noise_is_fresh_white_and_grows_with_the_light(t_s):
    frames = [scene().expose("swir", 4000, {"swir_1300": 2000}, t_s + i / 100) for i in range(4)]
    a, b = frames[0] - frames[1].astype(float), frames[2] - frames[3].astype(float)
    assert a[110:140, 100:200].std() > 2 * a[:60].std() > 0
    at_every_shift = np.fft.irfft2(np.fft.rfft2(a[:60]) * np.fft.rfft2(b[:60]).conj())
    assert np.abs(at_every_shift).max() < 0.05 * (a[:60] ** 2).sum()


def test_frames_repeat_exactly_from_a_pickled_presentation_on_two_threads():
    presentation = Presentation("overlay_semi/glue", seed=-(2**70), speed_mm_s=3)
    on_us = dict.fromkeys(BOX.lights, 500)
    shots = [(camera, 4000, on_us, t_s) for t_s in range(3) for camera in BOX.cameras]
    first, second = Scene(presentation), Scene(pickle.loads(pickle.dumps(presentation)))
    with ThreadPoolExecutor(2) as pool:
        frames = list(pool.map(lambda shot: first.expose(*shot), shots))
    for shot, frame in reversed(list(zip(shots, frames, strict=True))):
        assert np.array_equal(second.expose(*shot), frame)


def test_a_person_keeps_their_skin_and_a_finger_its_ridges_and_veins():
    first = scene(seed=1, person=7, finger=2)
    again, other = scene(seed=2, person=7, finger=2), scene(seed=2, person=7, finger=3)

    def match(light, candidate, part):
        a, b = (detail(slot(s, light), 12) for s in (first, candidate))
        return cv2.matchTemplate(b, a[part], cv2.TM_CCOEFF_NORMED).max()

    for light, part in ("visible", np.s_[130:270, 300:440]), ("nir_940", np.s_[90:310, 750:1050]):
        assert match(light, again, part) > 0.6 > match(light, other, part)
    assert spectrum(other)[:2] == pytest.approx(spectrum(first)[:2], rel=0.04)


@pytest.mark.parametrize(
    ("pattern", "points"), [("arch", 0), ("tented_arch", 1), ("loop", 1), ("whorl", 2)]
)
def test_a_pattern_has_its_number_of_cores_and_deltas(pattern, points):
    field = np.exp(2j * orientation(stream(3), pattern, 25.0))
    corners = [field[:-1, :-1], field[:-1, 1:], field[1:, 1:], field[1:, :-1]]
    index = np.rint(sum(np.angle(corners[i] / corners[i - 1]) for i in range(4)) / (2 * np.pi))
    assert ((index == 1).sum(), (index == -1).sum()) == (points, points)


@given(st.floats(0.02, 500))
def test_speckle_blurring_is_the_mean_of_the_squared_field_correlation(x):
    lag = np.linspace(0, 1, 20_001)
    exact = np.trapezoid(2 * (1 - lag) * np.exp(-2 * x * lag), lag)
    assert blurring(np.float32(x)) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("tau_ms", [0.1, 1, 5])
def test_speckle_contrast_follows_the_flow_and_its_pulse(tau_ms):
    one = np.ones((100, 300), np.float32)
    speckle = Speckle(stream(1), one, one, tau_ms * one, pulse_hz=1, renewal_hz=0)
    contrast = np.array([speckle.pattern(4000, t / 20).std() for t in range(40)])
    x, rest = 4 / tau_ms, 1 - MOVING
    expected = MOVING**2 * blurring(x) + 2 * MOVING * rest * blurring(x / 2) + rest**2
    assert contrast.mean() == pytest.approx(np.sqrt(BETA * expected), rel=0.04)
    assert correlation(contrast[:20], contrast[20:]) > 0.9


def test_a_fingers_speckle_is_like_a_real_ones_and_so_is_a_clear_overlays():
    for kind in "bona_fide", "overlay_transparent/silicone":
        mean = np.mean([speckle(scene(kind, seed)) for seed in range(4)], axis=0)
        assert mean == pytest.approx([0.32, 0.14, 0.27, 0.22], rel=0.25)


def test_a_fakes_speckle_stands_still_only_in_a_steady_hand():
    single, mean, *_ = speckle(scene("fakefinger/ecoflex", tremor=0))
    assert mean > 0.97 * single
    single, mean, next_frame, _ = speckle(scene("fakefinger/ecoflex"))
    assert mean < 0.8 * single and next_frame > 0.6
    assert speckle(scene("target"))[2] > 0.99


def test_the_papers_hard_cases_look_like_skin_and_opaque_overlays_do_not():
    skin = np.array([spectrum(scene(seed=seed)) for seed in range(100, 125)])

    def like_skin(kind, variation):
        spectra = np.array([spectrum(scene(kind, seed, variation=variation)) for seed in range(6)])
        return (np.abs(spectra - skin.mean(0)) < 3 * skin.std(0)).all(1).sum()

    assert like_skin("fakefinger/playdoh", "orange") >= 3
    assert like_skin("overlay_transparent/silicone", "clear") >= 3
    assert like_skin("overlay_opaque/silicone", "flesh") == 0


def test_some_overlays_leave_part_of_the_fingertip_bare():
    covered = [
        (slot(scene("overlay_opaque/bandage_plaster", seed), "swir_1450")[:, :160] > 0.2).mean()
        for seed in range(6)
    ]
    assert min(covered) < 0.6 < 0.75 < max(covered)


def test_an_opaque_fake_passes_no_940_nm_but_some_leaks_round_it():
    image = slot(scene("fakefinger/ecoflex", variation="graphite"), "nir_940")
    assert image[150:250, 300:].mean() < 0.005 and np.percentile(image, 99) > 0.1


def test_a_bad_presentation_shows_in_the_pixels():
    def change(s):
        return np.abs(slot(s, "swir_1300", 1) - slot(s, "swir_1300", 1.05)).mean()

    def sharpness(s):
        return detail(slot(s, "visible"))[100:300, 200:600].std()

    assert change(scene(speed_mm_s=20)) > 3 * change(scene())
    assert sharpness(scene(defocus_mm=3)) < 0.3 * sharpness(scene())
    assert slot(scene(offset_mm=5), "swir_1300")[:20].mean() < 0.01
    for camera, profile in BOX.cameras.items():
        leak, dark = (scene(ambient=a).expose(camera, 8000, {}, 1).mean() for a in (0.05, 0))
        assert (leak - dark) / 2**profile.bits == pytest.approx(0.1, rel=0.02)


@pytest.mark.parametrize(
    ("period_px", "form", "mode", "ppi", "mm"),
    [(6, "JPEG", "L", 72, 0.46), (11, "PNG", "RGBA", 500, 0.56), (15, "TIFF", "I;16", 1000, 0.38)],
)
def test_a_print_lies_mirrored_and_keeps_its_size_if_that_is_known(period_px, form, mode, ppi, mm):
    y, x = np.indices((40 * period_px, 40 * period_px))
    slanted = (128 + 100 * np.sin((x + y) * np.pi * 2**0.5 / period_px)).astype(np.uint8)
    image = encoded(np.pad(slanted, 25 * period_px, constant_values=255), form, mode, ppi)
    patch = detail(slot(scene(ridges=image), "visible"))[100:300, 300:500]
    assert patch.std() == pytest.approx(detail(slot(scene(), "visible"))[100:300].std(), rel=0.25)
    power = np.abs(np.fft.rfft2(patch))
    row, column = np.unravel_index(power.argmax(), power.shape)
    cycles = np.array([row, column]) / 7.5  # a mm. Only turned, the slant would be the other way
    assert cycles == pytest.approx(np.array([1, 1]) / 2**0.5 / mm, rel=0.1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "overlay_transparent/silicon"}, "Did you mean overlay_transparent/silicone"),
        ({"kind": "fakefinger/playdoh", "variation": "Orang"}, "Did you mean orange"),
        ({"variation": "orange"}, "bona_fide has no variation"),
        ({"ambient": float("nan")}, "ambient must be"),
        ({"speed_mm_s": -1}, "speed_mm_s must be"),
        ({"ridges": b"text"}, "not a whole PNG"),
        ({"ridges": encoded(np.eye(200, dtype=np.uint8))[:-60]}, "not a whole PNG"),
        ({"ridges": encoded(np.zeros((64, 5000), np.uint8))}, "5000 x 64 pixels"),
        ({"ridges": encoded(np.zeros((99, 99), np.uint8))}, "blank"),
        ({"ridges": bytes(2**24 + 1)}, "over 16 MB"),
    ],
)
def test_a_wrong_presentation_is_refused_with_the_cause(fields, message):
    with pytest.raises(ValueError, match=message):
        Presentation(**fields)


def test_an_unknown_light_is_refused():
    with pytest.raises(ValueError, match="Did you mean swir_1300"):
        scene().expose("swir", 4000, {"swir1300": 2000}, 0)


def test_a_box_of_a_fleet_is_its_own_and_the_same_each_time():
    def seen(box):
        target = Scene(Presentation("target"), box)
        return [target.expose("swir", 4000, {"swir_1450": us}, 0) for us in (0, 500, 40_000)]

    boxes = [FleetBox(SMALL, seed) for seed in range(20)]
    assert np.array_equal(seen(boxes[3]), seen(pickle.loads(pickle.dumps(boxes[3]))))
    levels, places = [], set()
    for box in boxes:
        sensor, (dark, lit, flooded) = box.sensors["swir"], seen(box)
        assert flooded.max() == sensor.clip >= 35_000 and abs(box.clock_rate - 1) <= 0.005
        bright = cv2.medianBlur(cv2.subtract(lit, dark), 3) > 0.02 * sensor.white
        assert bright[sensor.slot.slices].mean() > 0.99 and bright.sum() < 1.01 * 150 * 50
        levels.append(np.median(cv2.subtract(lit, dark)[sensor.slot.slices]) / sensor.white)
        places.add((sensor.slot.x, sensor.slot.y))
    assert 1.5 < max(levels) / min(levels) < 2.2 and len(places) > 8
    assert abs(correlation(seen(boxes[0])[0], seen(boxes[1])[0])) < 0.1


def test_lights_dim_with_warmth_age_and_a_fault_and_the_rim_shows_it_whatever_is_on_the_slot():
    box = FleetBox(SMALL, 1)
    slot = box.sensors["swir"].slot

    def rim(kind, t_s, **output):
        shown = Scene(Presentation(kind), box)
        lit, dark = (
            shown.expose("swir", 4000, on, t_s, output) for on in ({"swir_1200": 4000}, {})
        )
        light = lit.astype(float) - dark
        return light[slot.y - 3 : slot.y, slot.slices[1]].mean() - light[:8].mean(), dark.mean()

    cold, cold_dark = rim("none", 0)
    warm, warm_dark = rim("none", 3600)
    assert 0.9 < warm / cold < 0.99 and 100 < warm_dark - cold_dark < 550
    assert rim("none", 3600 * 10_000)[0] < 0.92 * warm
    assert rim("overlay_opaque/printout_paper", 1)[0] == pytest.approx(cold, rel=0.01)
    assert rim("none", 0, swir_1200=0.75)[0] == pytest.approx(0.75 * cold, rel=0.01)


@pytest.mark.parametrize(("nm", "skin"), [(400, 0.25), (700, 0.62), (1050, 0.51), (1650, 0.16)])
def test_any_band_is_drawn_at_any_frame_size(nm, skin):
    camera = "visible" if nm < 1000 else "swir"
    added = SMALL.lights["swir_1200"].model_dump() | {"pin": 11, "wavelength_nm": nm}
    box = FleetBox(profile_of(SIZES | {"lights": {"added": added | {"camera": camera}}}))

    def level(kind, seed=0):
        shown = Scene(Presentation(kind, seed), box)
        lit, dark = (shown.expose(camera, 4000, {"added": us}, 0) for us in (1000, 0))
        return np.median(cv2.subtract(lit, dark)[box.sensors[camera].slot.slices][20:40, 40:80])

    mean = np.mean([level("bona_fide", seed) for seed in range(3)])
    assert 0.5 * mean / level("target") == pytest.approx(skin, rel=0.15)


def test_a_frame_that_cannot_show_the_rim_is_refused_by_name():
    whole = {"cameras": {"swir": {"roi": {"x": 0, "y": 0, "width": 320, "height": 256}}}}
    with pytest.raises(ValueError, match=r"cameras\.swir\.roi fills the frame"):
        FleetBox(profile_of(whole))
