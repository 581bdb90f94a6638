"""The files of each platform's autograder."""

import base64
import json
import shlex
import sys
from collections.abc import Callable
from email import message_from_bytes
from html import escape
from io import BytesIO
from pathlib import Path
from uuid import uuid4
from zipfile import ZipFile

import msgspec

from rlgrade.classroom.platforms.formats import FORMATS
from rlgrade.classroom.platforms.plan import Plan
from rlgrade.fingerprints import fingerprint
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.basis import LIBRARIES
from rlgrade.grading.assignment.settings import Assignment

PYTHON = "{}.{}".format(*sys.version_info)
WHEEL = "rlgrade.whl"
SIGNATURE = "#!/bin/bash\n# Written by rlgrade package.\n"
SPARE_SECONDS = 15  # we give up this much before the platform would, since its timeout is a zero
EDITABLE = ("info.json", "question.html")  # the instructor's to change, so never overwritten


class Package:
    def __init__(self, plan: Plan, assignment: Assignment, wheel: bytes) -> None:
        self.plan, self.assignment, self.wheel = plan, assignment, wheel
        self.requirements = _requirements(wheel, assignment.settings.requires)
        # Packages with the same needs share an environment, and others never disturb it.
        self.environment = fingerprint("\n".join(self.requirements), 10)

    def files(self) -> dict[str, bytes]:
        return LAYOUTS[self.plan.platform](self)

    def setup_script(self) -> bytes:
        needs = zip(self.requirements, requirements.names(self.requirements), strict=True)
        torch = [line for line, name in needs if name == "torch"]
        arrays = _array("requirements", self.requirements) + _array("torch", torch)
        return self._script(f"python_version={PYTHON}\n{arrays}", "setup")

    def grading_script(self) -> bytes:
        plan, job = self.plan, self.plan.job(self.assignment)
        notices = {
            "failure": "The grader stopped before it had a result.",
            "not_set_up": f"This package's setup.sh has not been run here ({self.environment}).",
        }
        values = {
            "plan": msgspec.json.encode(plan).decode(),
            "seconds": str(60 * plan.container.minutes - SPARE_SECONDS),
            **{key: FORMATS[plan.platform](plan.notice(job, why)) for key, why in notices.items()},
        }
        settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
        return self._script(settings, "grade", plan.platform)

    def _script(self, settings: str, *parts: str) -> bytes:
        places = "root=${RLGRADE_ROOT:-}\nhome=$root/usr/local/rlgrade\n"
        places += f"environment=$home/{self.environment}\n"
        scripts = [Path(__file__).parent / "scripts" / f"{part}.sh" for part in parts]
        bodies = [script.read_text(encoding="utf-8") for script in scripts]
        return "\n".join([SIGNATURE + places + settings, *bodies]).encode()


def _array(name: str, lines: list[str]) -> str:
    listed = "".join(f"  {shlex.quote(line)}\n" for line in lines)
    return f"{name}=(\n{listed})\n"


def _requirements(wheel: bytes, declared: tuple[str, ...]) -> list[str]:
    """Pin what can change a verdict. Another Python may not be able to install those versions."""
    with ZipFile(BytesIO(wheel)) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        needs: list[str] = message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    versions = requirements.releases([*LIBRARIES, *declared]).items()
    pins = [f'{name}=={version}; python_version == "{PYTHON}"' for name, version in versions]
    return [*needs, *declared, *pins]


def _gradescope(package: Package) -> dict[str, bytes]:
    return {
        "setup.sh": package.setup_script(),
        "run_autograder": package.grading_script(),
        WHEEL: package.wheel,
    }


def _prairielearn(package: Package) -> dict[str, bytes]:
    assignment = package.assignment
    info = {
        "uuid": str(uuid4()),
        "title": assignment.settings.title,
        "topic": "Reinforcement learning",
        "type": "v3",
        "singleVariant": True,
        "gradingMethod": "External",
        "externalGradingOptions": {
            "enabled": True,
            "image": f"rlgrade-environment:{package.environment}",
            "entrypoint": "/grade/tests/run.sh",
            "timeout": 60 * package.plan.container.minutes,
        },
    }
    page = f"""\
<pl-question-panel>
  <p>Upload your notebook.</p>
  <pl-file-upload file-names="{escape(assignment.name)}.ipynb"></pl-file-upload>
</pl-question-panel>
<pl-submission-panel>
  <pl-external-grader-results></pl-external-grader-results>
  <pl-file-preview></pl-file-preview>
</pl-submission-panel>
"""
    image = f"FROM python:{PYTHON}-slim\nCOPY setup.sh /setup.sh\nRUN bash /setup.sh\n"
    return {
        "info.json": f"{json.dumps(info, indent=2)}\n".encode(),
        "question.html": page.encode(),
        "image/Dockerfile": image.encode(),
        "image/setup.sh": package.setup_script(),
        "tests/run.sh": package.grading_script(),
        f"tests/{WHEEL}": package.wheel,
    }


def _vpl(package: Package) -> dict[str, bytes]:
    return {
        "setup.sh": package.setup_script(),
        "vpl_evaluate.sh": package.grading_script() + base64.encodebytes(package.wheel),
    }


LAYOUTS: dict[str, Callable[[Package], dict[str, bytes]]] = {
    "gradescope": _gradescope,
    "prairielearn": _prairielearn,
    "vpl": _vpl,
}
