"""A student keeps one identity, and their marks, however their work arrives."""

import os
import shutil
from datetime import datetime
from zipfile import ZipInfo

import pytest

from handed_in import zipped
from lms_systems import CANVAS_ROSTER, attempt, canvas_import
from term import RIGHT, WRONG, work

ADA, BO, CY = (work(WRONG, f"So says {name}.") for name in ("Ada", "Bo", "Cy"))
FIXED, REWRITTEN = work(RIGHT, "So says Ada."), work(RIGHT, "On second thoughts.")
PLAIN = {"ada.ipynb": ADA, "bo.ipynb": BO}
MOODLE = "{}_assignsubmission_file/hw.ipynb".format
GRADESCOPE = "{}:\n  :submitters:\n  - :name: Ada\n    :email: ada@example.org\n".format


def marked(term, path, files):
    """Grade, and leave a comment for the first student."""
    term.grade(term.write(path, files))
    student = next(iter(term.rows()))
    term.mark(student, 4, "For Ada.")
    return student


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PLAIN, {"ada.ipynb": REWRITTEN, "bo.ipynb": BO}),
        (PLAIN, {"Ada/hw.ipynb": FIXED}),
        (PLAIN, {"ada (1).ipynb": FIXED}),
        (PLAIN, {"ada_king.ipynb": FIXED, "bo.ipynb": BO}),
        ({"ada_501_901_hw.ipynb": ADA}, {"kingada_LATE_501_905_hw-1.ipynb": REWRITTEN}),
        ({"team_12_501_901_hw.ipynb": ADA}, {"team_12_502_905_hw.ipynb": REWRITTEN}),
        (
            {MOODLE("Ada King_31"): ADA, MOODLE("Bo_32"): BO},
            {MOODLE("Ada Byron_31"): REWRITTEN, MOODLE("Bo_32"): BO},
        ),
        ({MOODLE("Participant_31"): ADA}, {MOODLE("Ada King_31"): REWRITTEN}),
        (
            attempt("a_k", "01-00-00-00", {"hw.ipynb": ADA}),
            dict(list(attempt("a_k", "02-00-00-00", {"hw.ipynb": REWRITTEN}).items())[1:]),
        ),
        (
            {"81-4 - Ada King - Apr 1, 2026 900 PM/hw.ipynb": ADA},
            {"81-4 - Ada Byron - Apr 2, 2026 900 PM/hw.ipynb": REWRITTEN},
        ),
        (
            {"submission_1/hw.ipynb": ADA, "submission_metadata.yml": GRADESCOPE("submission_1")},
            {
                "submission_7/a.ipynb": REWRITTEN,
                "submission_metadata.yml": GRADESCOPE("submission_7"),
            },
        ),
    ],
    ids=lambda files: next(iter(files))[:24],
)
def test_a_second_download_updates_and_the_first_cannot_undo_it(term, first, second):
    ada = marked(term, "first.zip", first)
    students = list(term.rows())
    for paths in ([term.write("second", second)], ["first.zip"], ["first.zip", "second"]):
        term.grade(*paths)
        assert (list(term.rows()), term.scores()[ada]) == (students, 10)
        assert term.comments() == {ada: "For Ada."}
    assert f"is older than the work that {ada} has" in term.said and term.ran == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PLAIN, {"bo.ipynb": BO, "s0012.ipynb": ADA}),
        ({"anon_a1b2c_901_hw.ipynb": ADA}, {"kingada_501_901_hw.ipynb": ADA}),
        ({"red_501_901_hw.ipynb": ADA}, {"red_502_901_hw.ipynb": ADA}),
    ],
)
def test_the_same_work_under_another_name(term, first, second):
    ada = marked(term, "class", first)
    term.grade(term.write("class", second))
    assert (len(term.rows()), term.comments()) == (len(first), {ada: "For Ada."})


def test_a_copy_of_a_classmates_work_is_another_student(term):
    marked(term, "class", PLAIN)
    term.grade(term.file("late/cy.ipynb", ADA))
    term.grade(term.write("class", PLAIN | {"di.ipynb": ADA}))
    assert (list(term.rows()), term.comments()) == (["ada", "bo", "cy", "di"], {"ada": "For Ada."})


@pytest.mark.parametrize(
    ("path", "others"), [("b", {}), ("b", {"cy.ipynb": CY}), ("a", {"cy.ipynb": CY})]
)
def test_a_namesake_from_another_section_stops_the_run(term, path, others):
    marked(term, "a", PLAIN)
    before = term.rows()
    said = term.grade(term.write(path, {"ada.ipynb": REWRITTEN} | others), code=2)
    assert f"--same {path}-ada=ada or --new {path}-ada" in said
    assert term.rows() == before


def test_namesakes_stay_apart_whichever_sections_are_given(term):
    marked(term, "a", PLAIN)
    term.grade(term.write("b", {"ada.ipynb": REWRITTEN, "cy.ipynb": CY}), "--new", "ada")
    term.mark("b-ada", 1, "For the other.")
    shutil.copytree(term.root / "b", term.root / "moved")
    for paths in (["a", "b"], ["b"], ["a"], ["moved"], ["b", "--new", "ada"]):
        term.grade(*paths)
        assert term.scores() == {"ada": 4, "b-ada": 7, "bo": 0, "cy": 0}
        assert term.comments() == {"ada": "For Ada.", "b-ada": "For the other."}


def test_sections_that_were_given_together_can_be_given_apart(term):
    term.grade(term.write("a", PLAIN), term.write("b", {"ada.ipynb": CY}))
    term.grade(term.write("b", {"ada.ipynb": REWRITTEN}))
    assert term.scores() == {"a-ada": 0, "b-ada": 6, "bo": 0}


def test_two_sections_may_share_a_moodle_number(term):
    marked(term, "a.zip", {MOODLE("Ada King_31"): ADA})
    term.grade(term.write("b.zip", {MOODLE("team 2_31"): BO}))
    assert (len(term.rows()), term.comments()) == (2, {"Ada King_31": "For Ada."})


def moodle_download(term, path, day, content):
    name, when = MOODLE("Ada King_31"), datetime(2026, 4, day)
    if path.endswith(".zip"):
        return term.write(path, {ZipInfo(name, when.timetuple()[:6]): content})
    term.write(path, {name: content})
    os.utime(term.root / path / name, (when.timestamp(),) * 2)
    return path


@pytest.mark.parametrize(("new", "old"), [("b.zip", "a.zip"), ("a.zip", "a.zip"), ("b.zip", "a")])
def test_an_older_moodle_download_that_was_never_graded_replaces_nothing(term, new, old):
    term.grade(moodle_download(term, new, 12, FIXED))
    assert "is older than the work" in term.grade(moodle_download(term, old, 10, ADA))
    assert list(term.scores().values()) == [6]
    term.grade(moodle_download(term, "c.zip", 14, BO))
    assert list(term.scores().values()) == [0]


def test_a_later_moodle_download_of_replaced_work_is_still_older(term):
    term.grade(moodle_download(term, "a.zip", 10, ADA))
    (student,) = term.scores()
    term.grade(term.file("mail/ada.ipynb", FIXED), "--same", f"ada={student}")
    term.grade(moodle_download(term, "b.zip", 12, ADA))
    assert term.scores() == {student: 6}


def test_two_downloads_in_one_run(term):
    old, new = {"ada_501_901_hw.ipynb": ADA}, {"ada_501_905_hw.ipynb": FIXED}
    term.grade(term.write("b.zip", old), term.write("a.zip", new))
    assert term.scores() == {"ada_501": 6}
    paths = [term.write(f"{n}.zip", {MOODLE("Bo_3"): data}) for n, data in enumerate((BO, CY))]
    assert "not clear which of" in term.grade(*paths, code=2)


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"ada/hw.ipynb": work("from util import double"), "ada/util.py": RIGHT}, "ada"),
        ({"ada/hw.ipynb": work("from util import double"), "ada/util.py": RIGHT}, "ada/hw.ipynb"),
        ({"ada.zip": zipped({"hw.ipynb": REWRITTEN})}, "ada.zip"),
        ({"ada.ipynb": REWRITTEN}, "ada.ipynb"),
    ],
)
def test_one_students_work_given_by_itself(term, files, path):
    term.grade(term.write("class", {"ada/hw.ipynb": ADA, "bo/hw.ipynb": BO}))
    term.write("late", files)
    for paths in (f"late/{path}", "class", f"late/{path}"):
        term.grade(paths)
        assert term.scores() == {"ada": 6, "bo": 0}


def test_late_students_who_all_call_their_file_the_same(term):
    term.grade(term.write("class", PLAIN))
    term.grade(term.write("cy.zip", {"hw.ipynb": CY}))
    term.grade(term.write("di", {"hw.ipynb": REWRITTEN}))
    term.grade(term.file("ed/hw.ipynb", work(RIGHT, "Ed's.")))
    assert list(term.rows()) == ["ada", "bo", "cy", "di", "hw"]
    assert "--new flo-hw" in term.grade(term.file("flo/hw.ipynb", work()), code=2)


def test_work_that_comes_by_mail_or_as_one_file_of_a_download(term):
    download = {
        "holtmina_501_901_hw.ipynb": work(WRONG),
        "désirrenée_502_902_hw.ipynb": work(WRONG),
    }
    term.grade(term.write("all.zip", download), "--roster", term.file("r.csv", CANVAS_ROSTER))
    term.grade(term.file("mail/mholt.ipynb", work()))
    term.file("more/désirrenée_502_908_util-1.py", RIGHT)
    term.grade(term.file("more/désirrenée_502_907_hw-1.ipynb", work("from util import double")))
    term.grade("all.zip")
    assert canvas_import(term.export("canvas", CANVAS_ROSTER)) == {1: 6, 2: 6}
    assert "feedback.zip: 2 files" in term.said
    term.grade("all.zip", "--same", "holtmina_501=holtmina_501")
    assert term.scores() == {"désirrenée_502": 6, "holtmina_501": 0}


def test_a_second_copy_beside_the_first_holds_the_mark_back(term):
    term.grade(term.write("class", {"mholt.ipynb": work(WRONG), "mholt (1).ipynb": work()}))
    assert canvas_import(term.export("canvas", CANVAS_ROSTER)) == {}
    term.grade("class", "--same", "mholt (1)=mholt")
    term.grade("class")
    assert canvas_import(term.export("canvas", CANVAS_ROSTER)) == {1: 6}


def test_a_second_download_beside_the_first(term):
    marked(term, "first", PLAIN | {"di.ipynb": work()})
    second = PLAIN | {"ada.ipynb": REWRITTEN, "di.ipynb": work()}
    term.grade("first", term.write("second", second))
    assert term.scores() == {"ada": 10, "bo": 0, "di": 6}


def test_a_shared_folder_of_late_work_does_not_join_two_sections(term):
    marked(term, "a", PLAIN)
    section = {"cy.ipynb": CY, "di.ipynb": work(), "ed.ipynb": work(WRONG)}
    term.grade(term.write("b", section))
    term.grade(term.write("late", {"ada.ipynb": FIXED, "cy.ipynb": work(RIGHT, "So says Cy.")}))
    assert "--new b-ada" in term.grade(term.write("b", section | {"ada.ipynb": REWRITTEN}), code=2)


def test_a_whole_class_under_other_names_is_told_from_a_section_with_the_same_code(term):
    marked(term, "first", PLAIN)
    term.grade(term.write("renamed", {"s1.ipynb": ADA, "s2.ipynb": BO}))
    term.grade(term.write("b", {"cy.ipynb": work(RIGHT), "di.ipynb": work("x = 1")}))
    term.grade(term.write("c", {"ed.ipynb": work(RIGHT), "flo.ipynb": work("x = 1")}))
    assert list(term.rows()) == ["ada", "bo", "cy", "di", "ed", "flo"]
    assert term.comments() == {"ada": "For Ada."}
