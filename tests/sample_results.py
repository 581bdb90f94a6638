"""Results for the tests of the store, the reports and review."""

import io

import PIL.Image
from msgspec.structs import replace

from rlgrade.classroom.store import Store, marks
from rlgrade.origin import Origin
from rlgrade.pictures import Band, Frequencies, Graph, Grid, Stride, Update, Values, Walk
from rlgrade.results import (
    Criterion,
    Excerpt,
    Finding,
    QuestionInfo,
    QuestionResult,
    Result,
    scored,
    totalled,
)
from rlgrade.run import ClassRun
from rlgrade.submission import Cell

CODE = "def choose(q, rng):\n    # the best action\n\n    return int(np.argmax(q))"
MARKUP = "</pre></textarea></title></script>\"'><img src=x onerror=alert(1)>{{7*7}}[bold]\x1b[2J"
QUESTIONS = [
    QuestionInfo("choose", "Choose an action", 4.0),
    QuestionInfo("why", "Why explore?", 2.0, True, "One point per reason.", "To find better arms."),
]
PICTURES = [
    Frequencies(["action 0", "action 1", "action 2"], [0.9, 0.05, 0.05], [0.45, 0.45, 0.1], 4000),
    Grid(
        ["SFF", "FHG"],
        "←↓→↑",
        Values([0.2, 0.5, 0.9, 0.0, 0, 0], [[1], [2], [1], [0, 1, 2, 3], [], []]),
        Values([0.81, 0.9, 1, 0.73, 0, 0], [[2], [2], [1], [3], [], []]),
    ),
    Graph(
        ["laptop", "web", "mail", "files", "database"],
        [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)],
        Values([3, 4, 5, 9, 0], [[2], [3], [3], [4], []]),
        Values([6, 7.5, 5, 9, 0], [[1], [3], [3], [4], []]),
    ),
    Update(3, 1, -0.5, 2, False, True, [0.25, 1.5], 0.4, 0.62, -0.05),
    Walk(
        3,
        2,
        ["gamma = 0.5"],
        [
            Stride(1, 1, 1, 0, -1.25, 2, False, False, "Q[1, 0]", "0.375", "-0.15", "-0.15"),
            Stride(1, 2, 2, 1, -1.25, 2, False, True, "Q[2, 1]", "0.625", "0", "-0.125", True),
        ],
    ),
    Band("pulls", "regret", [0, 500, 1000], [0, 60, 130], [0, 15, 20], [0, 35, 45]),
]


def finding(**fields):
    usual = Finding(
        "biased-ties",
        "Among tied actions, `choose` always takes the first.",
        hint="Which index does `np.argmax` return?",
        call="choose(np.zeros(3), np.random.default_rng(0))",
        expected="any of 0, 1, 2",
        actual="always 0",
        excerpts=[Excerpt("cell 2", 1, CODE, 4)],
        picture=PICTURES[0],
    )
    return replace(usual, **fields)


def result(student="ada", *, findings=None, code=CODE, text="To learn.", fault="", **fields):
    """Return an automatic result: `choose` earns 1 of 4 with findings, and `why` awaits marking."""
    findings = [finding()] if findings is None else findings
    criteria = [Criterion("Is greedy", 1.0, 1.0), Criterion("Is fair", 3.0, float(not findings))]
    choose = QuestionResult(
        "choose", "failed", 0.0, 0.0, findings, criteria=criteria, answer=code, fault=fault
    )
    why = QuestionResult("why", "manual", None, 0.0, written=True, answer=text)
    questions = [scored(choose, 4.0), scored(why, 2.0)]
    return totalled(replace(unreadable(student, ""), questions=questions, **fields))


def unreadable(student="ada", problem="It is a PDF.", **fields):
    empty = Result(
        assignment="lake", student=student, status="unreadable", score=None, max_score=6.0
    )
    return replace(empty, problem=problem, **fields)


def full_of_markup(student):
    """Return a result with MARKUP in every field that a student can influence."""
    excerpts = [Excerpt(MARKUP, 1, MARKUP, 1)]
    labelled = Frequencies([MARKUP], [1.0], [0.5], 10)
    found = Finding(MARKUP, MARKUP, MARKUP, MARKUP, MARKUP, MARKUP, MARKUP, excerpts, labelled)
    step = Stride(1, 1, 0, 0, 1.0, 1, True, False, MARKUP, MARKUP, MARKUP, MARKUP, True)
    walked = replace(found, picture=Walk(2, 1, [MARKUP], [step], [MARKUP]), long_call=MARKUP)
    origin = Origin(name=MARKUP, file=MARKUP)
    return result(student, findings=[found, walked], text=MARKUP, notes=[MARKUP], origin=origin)


def run_of(students, **fields):
    run = ClassRun(
        assignment="lake", title="The lake", seed=1, questions=QUESTIONS, students=students
    )
    return replace(run, **fields)


def stored(folder, results, cells=None, **fields):
    store = Store(folder)
    store.save_run(run_of([each.student for each in results], **fields))
    for each in results:
        store.save(each, cells or [Cell("markdown", "# Lab"), Cell("code", CODE)])
    store.publish()
    return store


def change(store, student, question, score, comment="On appeal.", **fields):
    """Return a change as a freshly loaded review page would ask for it."""
    current = store.result(student)
    (target,) = (q for q in marks.markable(current, store.run().questions) if q.id == question)
    version = marks.version(current, target, store.marks(student))
    return marks.Change(student, question, score, comment, version, **fields)


def png(colour="red", size=(40, 30)):
    stream = io.BytesIO()
    PIL.Image.new("RGB", size, colour).save(stream, "PNG")
    return stream.getvalue()
