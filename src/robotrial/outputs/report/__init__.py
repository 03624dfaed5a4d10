"""`report.html` for a run and for a comparison: one file that opens from disk and asks nothing of the network."""

from robotrial.outputs.report.comparison import write_comparison
from robotrial.outputs.report.run import write_report

__all__ = ["write_comparison", "write_report"]
