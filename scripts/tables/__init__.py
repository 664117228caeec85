"""Reading tables as people save them, a chunk at a time, with no silent misreads."""
