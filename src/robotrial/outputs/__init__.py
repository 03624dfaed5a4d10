"""What is derived from a run: result files, pages, tables, plots and logs."""
