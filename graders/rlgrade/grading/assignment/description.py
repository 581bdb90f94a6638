"""What a marker needs to know of an assignment's questions."""

from textwrap import dedent

from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.written.record import lesson_of, written_results
from rlgrade.notebook.images import is_linked, with_linked_images
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.results import ListedItem, QuestionInfo
from rlgrade.submission import Cell


def describe(assignment: Assignment, ids: list[str]) -> list[QuestionInfo]:
    infos = [
        QuestionInfo(
            id,
            asked.title or id,
            asked.points,
            asked.written,
            asked.rubric,
            items={name: ListedItem(i.points, i.comment) for name, i in asked.items.items()},
        )
        for id, asked in assignment.questions.items()
        if id in ids
    ]
    if assignment.master_file and any(info.written for info in infos):
        _add_texts(assignment, [info for info in infos if info.written])
    return infos


def _add_texts(assignment: Assignment, infos: list[QuestionInfo]) -> None:
    master = Master(assignment)
    lesson = lesson_of(assignment, master.blank)
    models = written_results(assignment, master.solved, [], master.blank)
    saved = (
        [] if master.layout else read_cells(master.path.read_bytes(), master.path.name, images=True)
    )
    illustrated = with_linked_images(saved, assignment.given_files())
    solved = Notebook(master.solved)
    for info in infos:
        if names := assignment.names(info.id):
            code = "\n\n".join(dedent(found.source) for found in map(solved.code, names) if found)
            info.model_answer = f"````python\n{code}\n````"
            continue
        info.model_answer = models[info.id].answer
        if question := lesson.question(info.id):
            images = (i for i in illustrated[question.cell].images if is_linked(i, question.text))
            info.text = [Cell("markdown", question.text, images=tuple(images))]
