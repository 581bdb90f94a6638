"""What the usual names of reinforcement learning mean.

A name only says how an input may be varied, and how a mistake is worded. What is right is always
what the solution does.
"""

import re
from functools import cache

# The first that fits counts. Each pattern is for whole words, of a name split at its underscores.
ROLES = {
    "seed": r"seed",
    "period": r"every|interval|freq|frequency|period|target update|sync",
    "planning": r"planning|plan steps",
    "episodes": r"(n|num|nb|no|max|total|number of|training|eval) (episodes?|eps)|^episodes",
    "capacity": r"capacity|maxlen|(buffer|memory|max) size",
    "batch size": r"batch ?size|^n samples",
    "decay": r"decay",
    "step size": r"alpha|lr|eta|learning rate|step ?size|\u03b1",
    "steps": r"(n|num|nb|max|total) (steps|it|iters?|iterations|epochs|sweeps|pulls|runs|t)"
    r"|t max|^epochs|^iterations|^sweeps|^horizon",
    "tolerance": r"tol|tolerance|theta|threshold|min difference|min delta",
    "discount": r"gamm?a|discount|disc|\u03b3",
    "clip": r"clip|cliprange",
    "entropy": r"entropy|ent",
    "exploration": r"eps|epsilon|explore|exploration",
    "trace decay": r"lam|lambd|lambda|lmbda|lamda|lmbd",
    "mixing": r"tau|polyak",
    "bonus": r"kappa|coef|^c$|bonus",
    "priority": r"priority|prio",
    "percentile": r"percentile",
    "truncated": r"truncated|truncateds|truncations?|trunc",
    "terminal": r"dones?|terminated|terminateds|terminals?|terminations?|ended|game over",
    "counts": r"counts?|visits|pulls|wins|^n$",
    "memory": r"model|memory|buffer",
    "values": r"q|qs|v|vs|vpi|qvalues?|qtables?|qvals?|qsa|q\d|q[ab]|values?\d?|estimates?"
    r"|w|weights|logits|preferences|baselines?",
    "log chances": r"log ?probs?|logps?|log pis?",
    "reward": r"^r$|rewards?|rews?|returns|advantages?|advs?|deltas?|errors?|scores|cost|penalty",
    "next state": r"(next|new) (s|states?|obs|observations?)|(s|state|obs) (next|new|prime)"
    r"|^s[12p]$|^state2$",
    "next action": r"(next|new) (a|actions?)|(a|action) (next|new|prime)|^a[12p]$|^action2$",
    "size": r"^n ?[sa]$|(n|num|nb|no) \w+|size|dim|bins|n?cols?|n?rows?|width|height|^k$",
    "state": r"^s0?$|states?|obs|observations?",
    "action": r"^a0?$|actions?|arm",
    "time": r"^t$|^i$|step|timestep|episode|frame|frame idx|iteration",
    "chance": r"^p$|prob|probability",
    "lower": r"lows?|lower|min|lo",
    "upper": r"highs?|upper|max|hi",
}
# The finding for a wrong value of something that is named so.
TOPICS = {
    "wrong-regret": r"regrets?",
    "wrong-visit-count": r"counts?|visits",
    "wrong-model": r"model",
    "wrong-trace": r"traces?|eligibility|^e$|^z$",
    "wrong-sync": r"target (\w+ )?(net|network|model|critic|actor)"
    r"|(net|qnetwork|critic|actor) target|soft update|^target$",
    "wrong-tiling": r"tiles?|tilings?|discreti[sz]e",
    "wrong-bonus": r"bonus|ucb|kappa",
    "wrong-posterior": r"posterior|thompson",
    "wrong-entropy": r"entropy",
    "wrong-clip": r"clip|clamp|clipped|surr\d?",
    "wrong-importance-ratio": r"rhos?|importance",
    "wrong-ratio": r"ratios?",
    "wrong-expectation": r"expected sarsa|expsarsa|expectation",
    "wrong-exploration-rate": r"eps|epsilon",
    "wrong-return": r"returns|total reward|cumulative rewards?|rewards to go|episode rewards?",
    "state-not-advanced": r"(prev|past|last|previous) (state|tiles)",
    "not-greedy": r"greedy|improve|improvement|best actions?",
}


def words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)).strip().lower()


def _first(table: dict[str, str], name: str) -> str:
    text = words(name)
    return next((key for key, form in table.items() if re.search(rf"\b({form})\b", text)), "")


@cache
def role_of(name: str) -> str:
    return _first(ROLES, name)


def topic_of(name: str) -> str:
    return _first(TOPICS, name)
