"""Homework that is a folder of Python files, read as if it were a notebook.

The modules that students edit, and those that import them, become the cells of one namespace.
Each keeps its lines. Imports between them are resolved in the text, and a name that two of them
use for different things is renamed in one. All other modules are imported as usual.
"""
