"""report.html: the findings in plain words, then the evidence for them."""
