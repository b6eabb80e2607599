"""`tune`: the search for a better profile, and its confirmation."""
