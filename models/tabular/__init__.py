"""From a raw DataFrame, with categories and formulas, to the numeric columns that the estimators take.

formula, terms, bars, quoting, r_spellings   a formula's text, parsed into terms
expression, functions                        the syntax of the arithmetic inside one term
evaluation, transforms, smooths              its values
contents, notation, numerals, date_text      what a column of text holds, here and for the command
frames, columns, categories, groups, dates   a table's cells, as numbers, levels or dates
roles, training, learning, levels, products  what is settled once, from the training table
codings, group_terms                         what a prior must know of categories and group terms
doubts, totals, numbering, screening         tables that may not mean what they say
encoding, format_1, format_2                 the result, applied to any table, and its JSON
variables, averages, slopes, effects, means  how the line moves with each of the table's variables
estimator, targets, shifted                  TableRegressor
"""
