"""Make a case many times, and reduce each run to the numbers that an answer is held to."""
