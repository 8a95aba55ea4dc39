import subprocess
import sys
from typing import Annotated

import pytest
from pydantic import Field

from swirbox.strict import MAX_TOML_BYTES, Strict, parse_toml


class Light(Strict):
    on_us: int
    name: int | Annotated[str, Field(min_length=2)] = 0


class Box(Strict):
    lights: list[Light]


@pytest.mark.parametrize(
    ("light", "message"),
    [
        ({"on_uss": 1}, "box.toml: lights.0: there is no setting 'on_uss'. Did you mean on_us?"),
        ({}, "box.toml: lights.0.on_us: Field required"),
    ],
)
def test_an_error_names_the_file_and_the_keys(light, message):
    with pytest.raises(ValueError) as refused:
        Box.checked({"lights": [light]}, "box.toml")
    assert str(refused.value) == message


def test_an_error_shows_no_internal_type():
    with pytest.raises(ValueError, match=r"^x: name: .*integer, or .*at least 2 characters$"):
        Light.checked({"on_us": 1, "name": "a"}, "x")


def test_a_byte_order_mark_and_dots_in_values_are_fine():
    dots = "a." * 40
    assert parse_toml(f'\ufeffa.b = "{dots}"\r\n'.encode(), "x") == {"a": {"b": dots}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("'a.' * 20000 + 'a=1'", "more than 16 parts"),
        ("'[' + '\"a\" . ' * 20000 + 'a]'", "more than 16 parts"),
        ("'x={' + 'a.' * 20000 + 'a=1}'", "more than 16 parts"),
        ("'x=' + '[' * 100000", "not UTF-8 TOML"),
        (f"'#' * {MAX_TOML_BYTES + 1}", "larger than 1 MiB"),
    ],
)
def test_a_small_file_cannot_cost_much(text, cause):
    script = f"""
import resource
from swirbox.strict import parse_toml
resource.setrlimit(resource.RLIMIT_AS, (300 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
parse_toml(({text}).encode(), "x")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert cause in done.stderr.splitlines()[-1]
