"""Error estimates, and the bars and allowances of reported quantities."""
