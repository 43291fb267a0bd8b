"""The report: one HTML page with no script, which loads nothing."""

from memindex.audit.report.page import render_report

__all__ = ["render_report"]
