"""What is recorded: builds, jobs, results, searches and timings."""
