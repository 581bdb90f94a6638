"""A student's own run of the real checks, from the shell or in a live notebook."""
