"""Run a command as on a kernel without Landlock: `python tests/no_landlock.py COMMAND...`."""

import errno
import os
import sys


def hide_landlock():
    """Make Landlock's system calls answer ENOSYS, in this process and all that it starts."""
    from seccompy import Action, Filter

    rules = Filter(default=Action.ALLOW)
    for call in ("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"):
        rules.errno(call, errno.ENOSYS)
    rules.load()


if __name__ == "__main__":
    hide_landlock()
    os.execvp(sys.argv[1], sys.argv[1:])
