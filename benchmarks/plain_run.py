"""Run a public notebook under nbclient: `plain_run.py NOTEBOOK CPU_SECONDS`, in its own folder.

It prints ">" if the notebook was stopped, and "!" if a cell failed. Both make its time a lower
bound. The retired `gym` does not work with today's NumPy, so the kernel starts with rlgrade's
imitation of it. Shell commands are skipped, and with `gym` so are rendering and pauses. Modules
that only show things do nothing unless they are installed. All this favours nbclient.
"""

import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

from rlgrade.notebook.gym_release import gym_release

START = """
import resource
from rlgrade.runtime import old_numpy
from rlgrade.runtime.inside import absent
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, ({limit}, {limit}))
old_numpy.install()
absent.sys.meta_path.insert(0, absent.InertFinder(lambda place: "site-packages" not in place))
get_ipython().system = get_ipython().getoutput = lambda *_, **__: None
for magic in ("bash", "sh", "script"):
    get_ipython().register_magic_function(lambda *_: None, "cell", magic)
"""
WITH_GYM = """
from rlgrade.runtime.inside import old_gymnasium, unattended
from rlgrade.runtime.inside.old_gym import core, modules
for module in (old_gymnasium, unattended, modules):
    module.install()
del unattended.sys.modules["jdc"]
core.release = {release}
"""
PATIENCE = 10  # times the limit, for a cell that waits and uses no CPU


def run(path: Path, limit: int) -> str:
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    helpers = (file.read_text(errors="replace") for file in Path.cwd().rglob("*.py"))
    texts = ["\n".join(cell.source for cell in code), "\n".join(helpers)]
    start = START.format(limit=limit)
    if re.search(r"(import|from) gym", "".join(texts)):
        start += WITH_GYM.format(release=gym_release(texts))
    for cell in code:
        cell.outputs = []
    notebook.cells = [nbformat.NotebookNode(nbformat.v4.new_code_cell(start)), *code]
    options = {"timeout": PATIENCE * limit, "resources": {"metadata": {"path": str(path.parent)}}}
    signs = ""
    try:
        NotebookClient(notebook, allow_errors=True, kernel_name="python3", **options).execute()
    except (TimeoutError, DeadKernelError):
        signs = ">"
    errors = [o for cell in notebook.cells for o in cell.outputs if o.output_type == "error"]
    for error in errors:
        print(f"{error.ename}: {error.evalue[:200]}", file=sys.stderr)
    return signs + "!" * bool(errors)


if __name__ == "__main__":
    print(run(Path(sys.argv[1]).resolve(), int(sys.argv[2])), end="")
