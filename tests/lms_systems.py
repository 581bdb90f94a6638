"""Invented downloads and gradebooks of the four systems, and each system's rules for uploads.

A download maps each entry's name to the score out of 4 that the work in it earns, or to the text
of a file that is not graded. The rules are written apart from the code that they test.
"""

import csv
import io
import re

from handed_in import notebook

PEOPLE = [  # number, login, first name, last name
    (1, "mholt", "Mina", "Holt"),
    (2, "rdesir", "Renée", "Désir"),
    (3, "sdarcy", "Seán", "D'Arcy-Bell"),
    (4, "tsato", "太郎", "佐藤"),
    (5, "oivanova", "Ольга", "Иванова"),
    (6, "j_deg_2", "Jo", "de_Graaf 2nd"),
    (7, "plate", "Pat", "Late"),
    (8, "mholt2", "Mina", "Holt"),
    (9, "unone", "Uma", "None"),
]
HELPER = "step = 1"


def work(score):
    return notebook(f"score = {score}")


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def cells(data, separator=","):
    rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=separator))
    assert len({len(row) for row in rows}) == 1
    return rows


CANVAS_DOWNLOAD = {
    "holtmina_501_9001_rl.ipynb": 4,
    "holtmina_501_9002_util.py": HELPER,
    "désirrenée_LATE_502_9003_rl-2.ipynb": 3,
    "darcybellseán_503_9004_rl (last one).ipynb": 2,
    "佐藤太郎_504_9005_宿題-0b1c2d3e-1111-4222-8333-444455556666.ipynb": 1,
    "ивановаольга_505_9006_20260412_rl.ipynb": 0,
    "de_graaf2ndjo_506_9007_rl_2_2026_04.ipynb": 4,
    "latepat_507_9008_linked.ipynb": 3,
    "holtmina_508_9009_rl_LATE_1.ipynb": 2,
    "noneuma_LATE_509_text.html": "<p>sorry</p>",
    "studenttest_599_link.html": "<a></a>",
}
CANVAS_ROSTER = [
    ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "RL (a) (77)", "Final Score"],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "", "10.00", "(read only)"],
    *([f"{z}, {a}", f"50{n}", f"00{n}", login, "A", "", "0.00"] for n, login, a, z in PEOPLE),
    ["Student, Test", "599", "", "ab" * 20, "A", "", "0.00"],
]


def canvas_import(data):
    lines = data.decode("utf-8-sig").splitlines()[:3]
    separator = next(
        s for s in ",;" if min(counts := [len(r) for r in csv.reader(lines, delimiter=s)]) > 3
    )
    header, *rows = cells(data, separator)
    assert "Student" in header[0] and header[1] == "ID" and len(set(counts)) == 1
    (ours,) = header[header.index("Section") + 1 :]
    assert ours.endswith(" (77)") and not re.search("(Current|Final) (Score|Points|Grade)", ours)
    marks = {row[1]: row[-1] for row in rows if "Points Possible" not in row[0]}
    return {int(user) - 500: float(mark.replace(",", ".")) for user, mark in marks.items()}


def canvas_recipient(name, download):
    pieces = [piece for piece in name.rpartition(".")[0].split("_") if piece != "LATE"]
    user, attachment = [piece for piece in pieces if piece.isdigit()][:2]
    assert not pieces[-1].startswith("link") and "/" not in name
    (original,) = [entry for entry in download if f"_{user}_{attachment}_" in entry]
    assert original.rpartition(".")[2] == name.rpartition(".")[2]
    return int(user) - 500


MOODLE_DOWNLOAD = {
    "Mina Holt_301_assignsubmission_file/rl.ipynb": 4,
    "Mina Holt_301_assignsubmission_file/util.py": HELPER,
    "Renée Désir_302_assignsubmission_file_/rl.ipynb": 3,
    "Seán DArcy-Bell_303_assignsubmission_file/sub/rl (last one).ipynb": 2,
    "太郎 佐藤_304_assignsubmission_file/宿題.ipynb": 1,
    "Ольга Иванова_305_assignsubmission_file/дз.ipynb": 0,
    "Jo de Graaf 2nd_306_assignsubmission_file_rl_2_2026_04.ipynb": 4,
    "Pat Late_307_assignsubmission_file/rl.ipynb": 3,
    "Mina Holt_308_assignsubmission_file/rl.ipynb": 2,
    "Mina Holt_308_assignsubmission_onlinetext/onlinetext.html": "<p>hello</p>",
}
MOODLE_ROSTER = [
    [
        *("Identifier", "Full name", "Email address", "Status", "Grade", "Maximum grade"),
        *("Grade can be changed", "Last modified (submission)", "Last modified (grade)"),
        "Feedback comments",
    ],
    *(
        [
            *(f"Participant 30{n}", f"{a} {z}", f"{login}@example.org", "Submitted for grading"),
            *("", "10.00", "Yes", "Sunday, 12 April 2026, 8:05 PM", "-", ""),
        ]
        for n, login, a, z in PEOPLE
    ),
]


def moodle_import(data):
    header, *rows = cells(data)
    assert "Last modified (grade)" in header
    who, grade = header.index("Identifier"), header.index("Grade")
    marks = {int(row[who][len("Participant ") :]) - 300: float(row[grade]) for row in rows}
    return {number: mark for number, mark in marks.items() if 0 <= mark <= 10}


def moodle_recipient(name, download):
    folder, file = name.split("/")
    _, number, *plugin = folder.split("_")
    assert plugin == ["assignsubmission", "file"] and folder[0] not in ".~" and file[0] not in ".~"
    return int(number) - 300


def attempt(login, time, files):
    prefix = f"RL_2 Lake_{login}_attempt_2026-04-{time}"
    listing = "".join(f"\tOriginal filename: {n}\n\tFilename: {prefix}_{n}\n\n" for n in files)
    sidecar = f"Name: Some One ({login})\nAssignment: RL_2 Lake\n\nFiles:\n{listing}"
    return {f"{prefix}.txt": sidecar} | {f"{prefix}_{name}": x for name, x in files.items()}


BLACKBOARD_DOWNLOAD = {
    **attempt("mholt", "12-20-05-00", {"rl.ipynb": 4, "util.py": HELPER}),
    **attempt("rdesir", "13-01-00-00", {"rl.ipynb": 3}),
    **attempt("rdesir", "11-09-00-00", {"rl.ipynb": 0}),
    **attempt("sdarcy", "12-20-05-00", {"rl (last one).ipynb": 2, "notes.txt": "Name: x (mholt)"}),
    **attempt("tsato", "12-20-05-00", {"宿題.ipynb": 1}),
    **attempt("oivanova", "12-20-05-00", {"дз_é.ipynb": 0}),
    **attempt("j_deg_2", "12-20-05-00", {"rl_attempt_2.ipynb": 4}),
    **attempt("plate", "12-20-05-00", {"rl.ipynb": 3}),
    **attempt("mholt2", "12-20-05-00", {"rl.ipynb": 2}),
    **attempt("unone", "12-20-05-00", {}),
}
BLACKBOARD_ROSTER = [
    [
        *("Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability"),
        *("Total [Total Pts: up to 10 Score] |76", "RL_2 Lake [Total Pts: 10 Score] |77"),
    ],
    *(
        [z, a, login, f"00{n}", "2026-04-12 20:05:00", "Yes", "0.00", ""]
        for n, login, a, z in PEOPLE
    ),
]
NUMBER_OF = {login: number for number, login, _, _ in PEOPLE}


def blackboard_import(data):
    header, *rows = cells(data)
    assert [heading for heading in header if "|" in heading] == BLACKBOARD_ROSTER[0][-1:]
    return {NUMBER_OF[row[header.index("Username")]]: float(row[-1]) for row in rows}


BRIGHTSPACE_DOWNLOAD = {
    "index.html": "<html>",
    "801-44 - Mina Holt - Apr 12, 2026 805 PM/rl.ipynb": 4,
    "801-44 - Mina Holt - Apr 12, 2026 805 PM/util.py": HELPER,
    "802-44 - Renée Désir - Apr 9, 2026 1159 PM/rl.ipynb": 0,
    "802-44 - Renée Désir - Apr 10, 2026 1204 AM/rl.ipynb": 1,
    "802-44 - Renée Désir - Apr 10, 2026 111 AM/rl.ipynb": 3,
    "803-44 - Seán D'Arcy-Bell - Apr 12, 2026 600 PM - rl - last one.ipynb": 2,
    "804-44 - 佐藤 太郎 - Apr 12, 2026 1230 PM/宿題.ipynb": 1,
    "805-44 - Ольга Иванова - 12 April, 2026 145 PM/дз.ipynb": 0,
    "806-44 - Jo de_Graaf 2nd - Apr 1, 2026 111 PM/rl_2_2026_04.ipynb": 4,
    "807-44 - 990017 - Pat Late - Apr 12, 2026 600 PM/rl.ipynb": 3,
    "808-44 - Mina Holt - Apr 12, 2026 719 PM/rl.ipynb": 2,
}
BRIGHTSPACE_ROSTER = [
    [
        *("OrgDefinedId", "Username", "Last Name", "First Name"),
        *("RL Points Grade <Numeric MaxPoints:10 Weight:2>", "End-of-Line Indicator"),
    ],
    *([f"#00{n}", f"#{login}", z, a, "", "#"] for n, login, a, z in PEOPLE),
]


def brightspace_import(data):
    header, *rows = cells(data)
    assert header == ["OrgDefinedId", "Username", "RL Points Grade", "End-of-Line Indicator"]
    assert all(row[0] == f"00{NUMBER_OF[row[1]]}" and row[3] == "#" for row in rows)
    return {NUMBER_OF[row[1]]: float(row[2]) for row in rows}


def brightspace_recipient(name, download):
    assert any(entry.startswith(name.removesuffix("feedback.html")) for entry in download)
    return int(name[:3]) - 800


SYSTEMS = {
    "canvas": (CANVAS_DOWNLOAD, CANVAS_ROSTER, canvas_import, canvas_recipient),
    "moodle": (MOODLE_DOWNLOAD, MOODLE_ROSTER, moodle_import, moodle_recipient),
    "blackboard": (BLACKBOARD_DOWNLOAD, BLACKBOARD_ROSTER, blackboard_import, None),
    "brightspace": (
        BRIGHTSPACE_DOWNLOAD,
        BRIGHTSPACE_ROSTER,
        brightspace_import,
        brightspace_recipient,
    ),
}
NAMESAKES = ["--match", "Mina Holt_801=mholt", "--match", "Mina Holt_808=mholt2"]
MARKS = {1: 10, 2: 7.5, 3: 5, 4: 2.5, 5: 0, 6: 10, 7: 7.5, 8: 5}
