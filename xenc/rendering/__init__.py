"""Records as people read them: `numbers` rounds, `phrases` words them, and `notebook` is HTML."""
