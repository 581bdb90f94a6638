"""From submissions to results: the checks, the verdicts and the batch."""
