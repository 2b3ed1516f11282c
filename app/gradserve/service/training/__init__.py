"""Training as a job: accepted, run, and published."""
