"""What every report and the local page are drawn with.

A template lies beside the code that renders it, and is named by its path in the package, as in
`render("audit/report/report.html", summary=summary)`. It extends `pages/layout.html`, and imports
the macros of `pages/parts.html` and `pages/charts.html`.
"""

from memindex.pages.rendering import POLICY, render

__all__ = ["POLICY", "render"]
