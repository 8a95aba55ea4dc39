import csv
import io
import shutil
import tracemalloc
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acquisition.archive import erasure
from acquisition.collection import lists, subjects
from acquisition.collection.attributes import identifying
from acquisition.collection.dates import DateColumn
from acquisition.collection.fields import plain
from acquisition.collection.rows import MAX_ROWS, BadRows, Imported
from acquisition.storage.store import Store
from acquisition.storage.tables import Subject
from swirbox.errors import Refusal
from swirbox.tables import write_table

HEAD = "code,consent_form,consent_given_on,age_band\r\n"
SUBJECTS = f"{HEAD}007,v1,2024-02-13,30-39\r\nS1,,,18-29\r\nS2,v1,2024-02-01,\r\n"


@pytest.fixture(scope="module")
def new_store(tmp_path_factory):
    """Copying an empty store is far quicker than making one."""
    with Store(empty := tmp_path_factory.mktemp("empty"), create=True):
        pass
    return lambda: Store(shutil.copytree(empty, tmp_path_factory.mktemp("lists") / "data"))


@pytest.fixture
def store(new_store):
    with new_store() as store:
        yield store


@pytest.mark.parametrize(
    "saved",
    [
        SUBJECTS,
        "\ufeffRound 1;;;\n;;;\nCode;Consent form;Consent given on;Age band;\n"
        "007;v1;13.02.2024;30-39;\n;;;\nS1;;;18-29;\n S2 ;v1;1.2.2024\n",
        SUBJECTS.replace("consent_form", '"Consent\nform"'),
        SUBJECTS.replace(",", "\t")
        .replace("2024-02-13", "2/13/24")
        .replace("2024-02-01", "2/1/24"),
    ],
)
def test_a_list_as_spreadsheets_save_it_gives_the_same_subjects(store, saved):
    assert lists.import_subjects(store, saved.encode()) == Imported(3, 0)
    assert lists.export_subjects(store).decode() == SUBJECTS
    assert lists.import_subjects(store, saved.encode()) == Imported(0, 3)


def test_codes_that_look_the_same_are_one_subject(store):
    lists.import_subjects(store, "code\nZo\u00eb 3".encode())
    assert lists.import_subjects(store, "code\nzoE\u0308\u00a0\u200b3".encode()).unchanged == 1


def test_one_bad_row_stops_all_and_each_is_named(store):
    lists.import_subjects(store, SUBJECTS.encode())
    rows = {
        "good,v1,2024-01-01,": None,
        "GOOD,v1,2024-01-01,": "on line 2 too",
        ",v1,2024-01-01,": "code",
        "a,v1,,": "both",
        "b,v1,2024-02-30,": "cannot be read",
        "c,v1,01/02/2024,": "2024-01-02 or 2024-02-01",
        "d,v1,2999-01-01,": "future",
        "S2,v2,2024-02-01,": "another consent_form",
        "-----,,,": "no letter",
    }
    with pytest.raises(BadRows) as raised:
        lists.import_subjects(store, (HEAD + "\n".join(rows)).encode())
    assert [error.line for error in raised.value.errors] == list(range(3, 11))
    for error, cause in zip(raised.value.errors, filter(None, rows.values()), strict=True):
        assert cause in error.detail
    assert lists.export_subjects(store).decode() == SUBJECTS


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "no header"),
        ("code\nZo\u00eb".encode("cp1252"), "UTF-8"),
        (b"code,consent date\nS1,2024-01-01", "consent_date"),
        (b"code,Email\nS1,x@example.org", "identify"),
        (b"code,Participant name\nS1,", "identify"),
        (b"code,Expiry\nS1,2030-01-01", "consent_expires_on"),
        (b"code,Valid until\nS1,2030-01-01", "consent_expires_on"),
        (b"PK\x03\x04 and no more", "cannot be read as an .xlsx"),
        (b"code\n" + b"S\n" * 500, "100 or more"),
        (b"code\n" + b"S\n" * (MAX_ROWS + 1), "rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_list_names_its_cause(store, saved, cause):
    with pytest.raises(Refusal, match=cause):
        lists.import_subjects(store, saved)


def test_instruments_name_a_known_species_and_a_donor_who_consented(store):
    lists.import_subjects(store, SUBJECTS.encode())
    good = b"code,species,donor\nP1,Overlay transparent / Silicone,s2\n"
    bad = b"P2,fakefinger/playdo,\nP3,fakefinger/playdoh,S9\nP4,fakefinger/playdoh,S1\n"
    with pytest.raises(BadRows, match=r"3: .*playdoh.*4: .*not a subject.*5: no consent"):
        lists.import_pais(store, good + bad)
    assert lists.import_pais(store, good).added == 1
    saved = lists.export_pais(store)
    assert saved.splitlines()[1] == b"P1,overlay_transparent/silicone,,,S2,0"
    assert lists.import_pais(store, saved) == Imported(0, 1)


def test_an_instrument_s_extra_column_is_named_and_a_misspelt_donor_is_refused(store):
    saved = b'code,species,variation,recipe,Shelf\nP1,fakefinger/wax,"pale\npink","Melt.\nPour.",B2'
    assert lists.import_pais(store, saved).ignored_columns == ["shelf"]
    assert b'pale pink,"Melt.\nPour."' in lists.export_pais(store)
    with pytest.raises(Refusal, match="donnor"):
        lists.import_pais(store, saved.replace(b"Shelf", b"Donnor"))


@pytest.mark.parametrize("footer", ["Total", "Total,2,,", ",,,2"])
def test_a_footer_is_named_and_not_enrolled(store, footer):
    saved = f"{HEAD}S1,v1,2024-01-02,\nS2,v1,2024-01-02,\n{footer}\n".encode()
    imported = lists.import_subjects(store, saved)
    assert (imported.added, [row.line for row in imported.left_out]) == (2, [4])
    assert b"Total" not in lists.export_subjects(store)


@pytest.mark.parametrize(
    ("saved", "lines"),
    [
        (f"{HEAD}S1,v1,2024-01-02,\nS2,,,\nTotal,2,,\nPrinted on 1 May", [4, 5]),
        ("code,age\nS1,30\nSummer,40\nGrand total: 2", [4]),
    ],
)
def test_a_total_starts_a_footer_though_other_rows_lack_consent_too(store, saved, lines):
    imported = lists.import_subjects(store, saved.encode())
    assert (imported.added, [row.line for row in imported.left_out]) == (2, lines)


def test_an_erased_subject_s_row_is_left_out_until_they_consent_anew(store):
    lists.import_subjects(store, SUBJECTS.encode())
    with store.reading() as db:
        (subject,), _ = subjects.page_by_code(db, Subject, "s2", None, None, 1)
    subjects.change(store, subject.id, subjects.SubjectChanges(code="Renamed"), "test")
    erasure.erase(store, subject.id, "test")
    again = lists.import_subjects(store, SUBJECTS.encode())
    assert again.added == 0 and "S2 was erased" in again.left_out[0].detail
    with pytest.raises(Refusal, match="erased"):
        subjects.enrol(store, subjects.NewSubject(code="renamed"))
    anew = SUBJECTS.replace("2024-02-01", str(date.today() + timedelta(days=1)))
    assert lists.import_subjects(store, anew.encode()).added == 1


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_gives_each_list_from_its_own_sheet_after_a_preview(store):
    head = ["Code", "Consent form", "Consent given on", "Consent expires on", "Consent may share"]
    rows = [["Spring"], [], head, [7, 1.5, datetime(2024, 2, 1, 9), date(2030, 1, 2), False]]
    saved = workbook(Moulds=[["Code", "Species"], ["P1", "fakefinger/wax"]], People=rows)
    (shown,) = lists.import_subjects(store, saved, preview=True).preview
    assert lists.import_subjects(store, saved) == Imported(1, 0)
    listed = lists.export_subjects(store)
    assert listed.splitlines()[1] == b"7,1.5,2024-02-01,2030-01-02,no"
    assert [shown] == list(csv.DictReader(listed.decode().splitlines()))
    assert lists.import_subjects(store, listed) == Imported(0, 1)
    assert lists.import_pais(store, saved).added == 1
    with pytest.raises(Refusal, match="sheets A and B"):
        lists.import_subjects(store, workbook(A=rows, B=rows))


def test_a_small_file_cannot_cost_much(store):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CA1048576"] = "code"
    book.save(far_corner := io.BytesIO())
    wide = b"code" + b"," * 15_000 + b"\nS" * 15_000
    tracemalloc.start()
    try:
        for saved, cause in (wide, "15001 cells"), (far_corner.getvalue(), "too large"):
            with pytest.raises(Refusal, match=cause):
                lists.import_subjects(store, saved)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "value", "identifies"),
    [
        *((name, "", True) for name in ("Participant name", "E-mail address", "DOB", "D.O.B.")),
        *((name, "", True) for name in ("DateOfBirth", "mobile_no", "student_id", "postcode2")),
        *((name, "", True) for name in ("ParticipantName", "fname", "HomeAddress", "phone_2")),
        *((name, "", True) for name in ("site_name_and_surname", "emergency_contact", "bday")),
        ("notes", "ask jo@example.org", True),
        ("notes", "+44 20 7946 0000", True),
        *((name, "30-39", False) for name in ("age_band", "birth_year", "sex_at_birth")),
        *((name, "yes", False) for name in ("site_name", "contact_dermatitis", "smartphone_user")),
        *((name, "2024-01-02", False) for name in ("session date", "date_of_visit", "year_born")),
        *((name, "x", False) for name in ("finger name", "name of finger", "skin type")),
        *((name, "x", False) for name in ("phone_model", "water_contact", "spectral_signature")),
        ("melanin", "0.4@1.3um", False),
    ],
)
def test_the_guard_knows_what_identifies_a_person(name, value, identifies):
    assert identifying(name, value) == identifies


@settings(max_examples=15)
@given(st.lists(st.text("=+-@'\",;| a1\u00e9", max_size=6).map(plain).filter(bool), max_size=9))
def test_any_text_comes_back_as_it_was_and_never_as_a_formula(new_store, texts):
    rows = [[f"={number}{text}", None, None, text] for number, text in enumerate(texts)]
    saved = write_table(["code", "consent_form", "consent_given_on", "note"], rows)
    with new_store() as store:
        lists.import_subjects(store, saved)
        back = lists.export_subjects(store)
    assert back.splitlines()[1:] == saved.splitlines()[1:]
    cells = [cell for row in csv.reader(io.StringIO(back.decode())) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


SPELLINGS = {
    "ymd": ["%Y-%m-%d", "%Y/%m/%d 00:00", "%Y%m%d", "%Y-%m-%dT09:30:00Z", "%y-%m-%d"],
    "dmy": ["%d/%m/%Y", "%d.%m.%y", "%d-%b-%y", "%d %B %Y", "%a, %d %b %Y"],
    "mdy": ["%m/%d/%Y", "%m/%d/%y 1:05 PM", "%B %d, %Y", "%A, %B %d, %Y"],
}


@settings(max_examples=200)
@given(
    st.lists(st.dates(date(2000, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from([(order, way) for order, ways in SPELLINGS.items() for way in ways]),
)
def test_a_date_is_read_right_or_called_ambiguous(days, spelling):
    order, way = spelling
    cells = [day.strftime(way) for day in days]
    assert list(map(DateColumn(cells, order).read, cells)) == days
    untold = DateColumn(cells)
    for cell, day in zip(cells, days, strict=True):
        try:
            assert untold.read(cell) == day
        except ValueError as error:
            assert "could be" in str(error) and str(day) in str(error)


@given(st.text("0123456789 ./-:TZJanFebth\u0663", max_size=20))
def test_any_cell_is_a_date_or_an_error_that_quotes_it(cell):
    try:
        assert isinstance(DateColumn([cell]).read(cell), date)
    except ValueError as error:
        assert repr(cell) in str(error)
