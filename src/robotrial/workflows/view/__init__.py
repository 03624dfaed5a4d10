"""`robotrial view`: a server for the pages of runs, which draws videos and observations when they are asked for."""
