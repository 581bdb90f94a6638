"""What crosses between grader and kernel: source text goes in, and only plain data comes out."""

import struct
from typing import Annotated, Literal

from msgspec import Meta, Struct, msgpack

from rlgrade.runtime.confinement import Limits

MAX_REPLY_BYTES = 4 << 20
HEADER = struct.Struct(">I")
SOCKETS = ".kernel"  # how the names of a kernel's Unix sockets start
# The template imports these once, as soon as a submission needs one, instead of every kernel.
WARMABLE = (
    "matplotlib.pyplot",
    "scipy.stats",
    "scipy.optimize",
    "scipy.special",
    "scipy.linalg",
    "torch",
)

Text = Annotated[str, Meta(max_length=1000)]


class Setup(Struct):
    confine: bool
    hidden: list[str]
    trusted: bool  # the code is the user's own
    modules: set[str]  # to warm at once


class Standing(Struct):
    """The guards that hold for a template's kernels, or why there are none."""

    guards: list[str]
    obstacle: str


class Fork(Struct):
    scratch: str
    key: str
    limits: Limits
    modules: set[str]


class Override(Struct, frozen=True):
    """Another value for a name, as if the line that sets it had been edited."""

    name: str
    expression: str
    setup: str = ""
    reads: tuple[str, ...] = ()  # the notebook's names that it needs


class Step(Struct, array_like=True):
    index: int
    place: str
    line: int
    source: str
    seconds: float = 0.0  # if set, it is interrupted after so long, and the rest goes on
    taken_from: int | None = None  # copy what it set in that scope, instead of running it


class Program(Struct, tag=True):
    """Statements to run in a fresh namespace, which later requests know by `scope`."""

    scope: int
    seed: int
    steps: list[Step]
    overrides: list[Override] = []
    lockstep: bool = False  # wait for `Proceed` before each step, to find which one crashes
    counted: bool = False  # count each statement's steps and draws
    gym_release: int = 21  # that `import gym` imitates


class Proceed(Struct, tag=True):
    pass


class Files(Struct, tag=True):
    contents: dict[str, bytes]


class Evaluate(Struct, tag=True):
    """Evaluate expressions, in which `nb` is the notebook, until one fails."""

    scope: int
    seed: int | None  # None goes on with the draws where they stand
    seconds: float
    setup: str
    expressions: list[str]


class Fault(Struct):
    code: Literal["exception", "timeout", "crash"]
    kind: Text  # the exception's class, or empty if the kernel had to be stopped
    text: Text
    frames: Annotated[list[tuple[Text, int]], Meta(max_length=8)] = []  # the student's only


class Ready(Struct, tag=True):
    ports: dict[str, int]


class Started(Struct, tag=True):
    index: int


class Trace(Struct, array_like=True):
    """What one statement did as it ran."""

    seconds: float
    names: list[Text]  # that it set
    env_steps: int  # in any Gymnasium environment
    own_steps: int  # calls of any function named `step`, counted up to a limit
    draws: int  # random numbers, counted up to a limit


class Loaded(Struct, tag=True):
    faults: dict[int, Fault]
    traces: dict[int, Trace]
    problem: Text = ""  # with the grader's own overrides


class Evaluated(Struct, tag=True):
    values: bytes
    fault: Fault | None = None


class Relayed(Struct, tag=True):
    """Between a stand-in's stub and the solution's kernel, in either direction."""

    data: bytes
    trouble: Text = ""  # why the call may not have gone as it would have in one kernel


Request = Relayed | Files | Program | Proceed | Evaluate
Reply = Relayed | Ready | Started | Loaded | Evaluated


def framed(message: Struct) -> bytes:
    body = msgpack.encode(message)
    return HEADER.pack(len(body)) + body
