"""Where a student may keep a module, and the code that then names it `world`."""

HELPER_IMPORTS = [
    ("world.py", "import world"),
    ("world/__init__.py", "import world"),
    ("lab/world.py", "from lab import world"),
    ("lab/world.py", "import lab.world\nworld = lab.world"),
    ("lab/src/world.py", "from lab.src import world"),
    ("lab/world.py", "import sys\nsys.path.append('lab')\nimport world"),
]
