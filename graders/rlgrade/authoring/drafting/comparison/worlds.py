"""Other worlds: short scripts from what a real one answered, and other tables of transitions."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.tables import drawn
from rlgrade.runtime.inside.sampling.plans import Script
from rlgrade.runtime.recipes.model import Made, Path, Recipe, children, replaced
from rlgrade.runtime.recipes.packing import pack

FLAG = bool | np.bool_
EPISODES = ((2, 2), (1, 2, 1), (3, 2), (2, 1, 2), (1, 1), (2, 2), (5, 1))  # their lengths, by turn
ALONE = ((3,), (1,), (4,), (2,))  # for code that plays one episode
ONE_STEP = ((2,), (1,))  # for code that takes one step, which must also be a last one
LONG = 7  # steps, for code that looks back over several
ENDLESS = 12  # steps, after which a world without endings repeats itself
SLIP = 0.25


class Played(NamedTuple):
    script: Script
    states: list[Recipe]  # that it visits
    last: Recipe  # the state in which its episodes end
    ends_alive: Script  # the same, but its first episodes end in a state that is visited


class Recording:
    """What a world answered to the solution."""

    def __init__(self, where: Path | None, answers: list[tuple[str, Recipe]]) -> None:
        self.where = where
        self.resets = [answer for name, answer in answers if name == "reset"]
        self.steps = [answer for name, answer in answers if name == "step"]
        self.model = self.steps[0] if self.steps else ()
        self.flags = [i for i in (2, 3) if self.is_usable and _is_flag(self.model[i : i + 1], i)]
        live, self.revisits = dict[bytes, Recipe](), False
        visited: set[bytes] = set()
        for name, answer in answers if self.is_usable else ():
            if name == "reset":
                visited = set()
            elif any(answer[i] for i in self.flags):
                continue
            state = self._state(answer) if name == "reset" else answer[0]
            self.revisits |= (key := pack(state)) in visited
            visited.add(key)
            live[key] = state
        ended = [step[0] for step in self.steps if self.flags and step[2]]
        self.dead = [state for state in ended if pack(state) not in live]
        self.live = list(live.values())
        # The real rewards of last steps and of others, where a script must not make them up.
        self.natural: dict[bool, list[float]] = {}

    def keep_rewards(self, *, last: bool) -> None:
        paid = [s[1] for s in self.steps if any(s[i] for i in self.flags) == last]
        self.natural |= {last: sorted(set(paid))} if paid else {}

    @property
    def is_usable(self) -> bool:
        return type(self.model) is tuple and len(self.model) > 1 and np.ndim(self.model[1]) == 0

    def _state(self, reset: Recipe) -> Recipe:
        return reset[0] if self._has_info(reset) else reset

    def _has_info(self, reset: Recipe) -> bool:
        return type(reset) is tuple and len(reset) == 2 and type(reset[1]) is dict

    def script(
        self, rng: np.random.Generator, lengths: tuple[int, ...], turn: int, *, revisits: bool
    ) -> Played | None:
        """No step stays where it is, since choosing before an update or after must look alike."""
        starts = [self._state(reset) for reset in self.resets] or self.live
        if not starts:
            return None
        start = starts[rng.integers(len(starts))]
        others = [self.live[i] for i in rng.permutation(len(self.live))]
        others = [state for state in others if pack(state) != pack(start)]
        last = self.dead[0] if self.dead else others.pop() if others else None
        if last is None or not others:
            return None
        states, mood = [start, *others[:3]], ("unit", "signed", "negative")[turn % 3]
        is_cut = len(self.flags) > 1 and turn % 4 == 3
        steps, alive, ends = [], [], []
        for number, length in enumerate(lengths):
            end = "truncated" if is_cut and not number else "terminated" if self.flags else ""
            length = length if self.flags else ENDLESS
            circle = 2 if revisits else len(states)
            rewards = drawn(rng, mood, (length,)).tolist()
            for time in range(length):
                if real := self.natural.get(time == length - 1 and bool(self.flags)):
                    rewards[time] = real[rng.integers(len(real))]
            walk = [states[(time + 1) % circle] for time in range(length)]
            early = [self._step(*pair, "") for pair in zip(walk[:-1], rewards, strict=False)]
            steps.append([*early, self._step(last if end else walk[-1], rewards[-1], end)])
            alive.append([*early, self._step(walk[-1] if length == 1 else start, rewards[-1], end)])
            ends.append(end)
        has_info = self._has_info(self.resets[0]) if self.resets else len(self.model) == 5
        first = (start, self.resets[0][1] if self.resets else {}) if has_info else start
        script = Script(self.where, [first] * len(lengths), steps, ends)
        mixed = [alive[0], *steps[1:]] if is_cut else alive
        return Played(script, states, last, replace(script, steps=mixed))

    def _step(self, state: Recipe, reward: float, end: str) -> Recipe:
        flags = [end == "terminated", end == "truncated"][: len(self.flags)]
        rest = self.model[2 + len(flags) :]
        return (state, reward, *flags, *(_without_limit(part) for part in rest))


def with_nudged_rewards(script: Script, *, last: bool) -> Script:
    def nudged(step: Any, is_last: bool) -> Any:
        return (step[0], step[1] * 1.05, *step[2:]) if is_last == last else step

    episodes = zip(script.steps, script.ends, strict=True)
    steps = [[nudged(s, bool(end) and s is each[-1]) for s in each] for each, end in episodes]
    return replace(script, steps=steps)


def _is_flag(parts: tuple[Any, ...], index: int) -> bool:
    return any(isinstance(part, FLAG) or (index == 2 and type(part) is int) for part in parts)


def _without_limit(info: Recipe) -> Recipe:
    if type(info) is not dict:
        return info
    return {key: value for key, value in info.items() if key != "TimeLimit.truncated"}


def with_transitions(recipe: Recipe, table: Any) -> Recipe:
    if not isinstance(recipe, Made):
        return table
    key = "P" if "P" in recipe.parts else "env"
    return replace(recipe, parts=recipe.parts | {key: with_transitions(recipe.parts[key], table)})


def terminal_states(table: Any) -> list[Any]:
    rows = children(table).items()
    return [
        state
        for state, row in rows
        if all(_ends(state, *outcome) for listed in children(row).values() for outcome in listed)
    ]


def _ends(state: Any, _: float, reached: Any, reward: float, *flag: bool) -> bool:
    """A table without flags has states that are never left, and pay nothing."""
    return bool(flag[0] if flag else reached == state and not reward)


def relisted(table: Any) -> Any:
    """Return the same world, with the outcomes in reverse, each twice at half its chance."""
    lists = (
        ((s, a), listed)
        for s, row in children(table).items()
        for a, listed in children(row).items()
    )
    return replaced(
        table, {at: [(p / 2, *rest) for p, *rest in listed[::-1]] * 2 for at, listed in lists}
    )


def other_transitions(table: Any, rng: np.random.Generator, *, ends_alive: bool) -> Any:
    """Let each action slip into the next one, and vary the rewards, but not their signs.

    With `ends_alive`, some steps into ordinary states end the episode too.
    """
    terminal = terminal_states(table)

    def may_end() -> bool:
        return ends_alive and rng.random() < 0.2

    def outcomes(state: Any, row: list[Any], action: int) -> list[Any]:
        if state in terminal:
            return list(row[action])
        shares = ((1 - SLIP, row[action]), (SLIP, row[(action + 1) % len(row)]))
        return [
            (
                chance * share,
                reached,
                round(reward * rng.uniform(0.5, 1.5), 2),
                *(bool(ended or (reached != state and may_end())) for ended in flag),
            )
            for share, listed in shares
            for chance, reached, reward, *flag in listed
        ]

    def same_kind(old: Any, items: list[Any]) -> Any:
        return dict(zip(old, items, strict=True)) if type(old) is dict else items

    rows = []
    for state, row in children(table).items():
        listed = list(children(row).values())
        rows.append(same_kind(row, [outcomes(state, listed, a) for a in range(len(listed))]))
    return same_kind(table, rows)
