"""Scratch copies of each hosted platform's layout, which run a package by its own scripts."""

import json
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

from handed_in import write_folder


class Host:
    """`variables` is the scripts' whole environment. `launch` starts each grading script."""

    def __init__(self, package, root, variables=None):
        self.package, self.root, self.launch = package, root, self.call
        self.variables = {"PATH": "/usr/bin:/bin", "RLGRADE_ROOT": str(root)} | (variables or {})
        root.mkdir(parents=True, exist_ok=True)
        self.unpack()

    def call(self, command, folder):
        return subprocess.run(
            command, cwd=folder, env=self.variables, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def set_up(self):
        self.call(["bash", self.setup], self.root)

    @property
    def environment(self):
        name = re.search(r"environment=\$home/(\w+)", self.setup.read_text(encoding="utf-8"))[1]
        return self.root / "usr/local/rlgrade" / name

    def borrow_this_environment(self):
        self.environment.parent.mkdir(parents=True)
        self.environment.symlink_to(sys.prefix)
        return self

    def fresh(self, folder, files):
        shutil.rmtree(self.root / folder, ignore_errors=True)
        (self.root / folder).mkdir(parents=True)
        return write_folder(self.root / folder, files)


class Gradescope(Host):
    def unpack(self):
        self.top = self.root / "autograder"
        with ZipFile(self.package) as archive:
            for entry in archive.infolist():
                archive.extract(entry, self.top / "source")
                (self.top / "source" / entry.filename).chmod(entry.external_attr >> 16)
        shutil.copy(self.top / "source/run_autograder", self.top)
        self.setup = self.top / "source/setup.sh"

    def grade(self, files, **metadata):
        self.fresh("autograder/submission", files)
        results = self.fresh("autograder/results", {})
        write_folder(self.top, {"submission_metadata.json": json.dumps(metadata)})
        self.launch([self.top / "run_autograder"], self.top)
        return json.loads((results / "results.json").read_bytes())

    def mark(self, report, maximum):
        return report.get("score")


class PrairieLearn(Host):
    def unpack(self):
        shutil.copytree(self.package / "tests", self.root / "grade/tests")
        self.setup = self.package / "image/setup.sh"

    def grade(self, files):
        self.fresh("grade/student", files)
        shutil.rmtree(self.root / "grade/results", ignore_errors=True)
        options = json.loads((self.package / "info.json").read_bytes())["externalGradingOptions"]
        self.launch([f"{self.root}{options['entrypoint']}"], self.root)
        return json.loads((self.root / "grade/results/results.json").read_bytes())

    def mark(self, report, maximum):
        return round(report["score"] * maximum, 4) if report["gradable"] else None


class Vpl(Host):
    def unpack(self):
        self.setup = self.package / "setup.sh"

    def grade(self, files):
        settings = "#!/bin/bash\nexport VPL_GRADEMIN=0.00000\nexport VPL_GRADEMAX='100.00000'\n"
        home = self.fresh("home", files | {"vpl_environment.sh": settings})
        shutil.copy(self.package / "vpl_evaluate.sh", home)
        self.call(["./vpl_evaluate.sh"], home)
        (home / "vpl_evaluate.sh").unlink()
        return self.launch(["./vpl_execution"], home)

    def mark(self, report, maximum):
        grades = re.findall(r"(?m)^Grade :=>>(.*)", report)
        return round(float(grades[-1]) / 100 * maximum, 4) if grades else None


HOSTS = {"gradescope": Gradescope, "prairielearn": PrairieLearn, "vpl": Vpl}
