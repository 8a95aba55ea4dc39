import io
import zipfile

from hypothesis import given
from hypothesis import strategies as st

from devices import gige


@given(st.binary(max_size=300), st.booleans())
def test_anything_may_answer_a_discovery(data, as_a_camera):
    answer = (b"\0\0\0\3" + data.ljust(252, b"\0")) if as_a_camera else b"\x42" + data
    found = gige._found(answer)
    assert bool(found and found.serial) == as_a_camera


def test_a_zipped_description_is_read_in_whole_words():
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w") as archive:
        archive.writestr("ace.xml", "<RegisterDescription/>?")
    data = memory.getvalue()

    def read(address, size):
        assert address == 0x38000 and size % 4 == 0 != len(data) % 4
        return data.ljust(size, b"\xff")

    url = f"Local:ace.zip;38000;{len(data):x}?SchemaVersion=1.1.0"
    assert gige.read_xml(url, read) == "<RegisterDescription/>?"
