"""Anyone's PyMC or Bambi model, as a log density for the twin and the check."""
