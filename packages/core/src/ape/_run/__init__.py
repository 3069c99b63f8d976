"""One attempt, one run, the scheduler and rescoring."""
