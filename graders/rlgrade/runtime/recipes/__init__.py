"""Values and calls as plain data, which can be varied, stored, and built again in any kernel."""
