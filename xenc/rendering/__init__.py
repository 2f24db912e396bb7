"""Records as people read them: `phrases` words them, and `notebook` sets the words in HTML."""
