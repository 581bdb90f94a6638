"""Turn an nbgrader source notebook or an Otter master into an assignment."""
