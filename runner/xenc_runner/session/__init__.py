"""From rows and a request to records, on one core or many."""
