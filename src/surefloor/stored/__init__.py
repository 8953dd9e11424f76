"""Opening what users stored, whichever release wrote it.

All knowledge of older formats lives here. `documents` turns an old certificate file into today's
as it opens, `rankings` withdraws the floors of a ranking that we know to be faulty, `old_pickles`
answers for classes that have moved, and `monitors` recognises the certificate of an old monitor.
Every other reader knows only the newest format.
"""
