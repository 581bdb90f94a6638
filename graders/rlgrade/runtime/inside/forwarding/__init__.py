"""Stand-ins whose code stays in the solution's kernel. The grader relays each call there.

Data crosses as a copy, and what either side changes in it is copied back. Worlds, functions and
long containers stay where they are, and are used from afar. The solution's side builds only data
and given classes, and lets nothing be read of a function or object that it hands out.
"""
