"""Reading tables as people save them, a chunk at a time, with no silent misreads.

dialect                                       what the flags say about a file
sources, delimited, workbook, parquet, stata  a file as chunks of raw cells
layout, footer                                where the table begins and ends
cells                                         raw cells as numbers, dates or labels
selection, others                             which columns a model uses, and as what
table, survey, gaps                           typed chunks, a first pass over them, and notes on what it finds
"""
