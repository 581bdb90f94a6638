"""Hold an answer to what the teacher's solution does."""
