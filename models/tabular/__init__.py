"""From a raw DataFrame, with categories and formulas, to the numeric columns that the estimators take."""
