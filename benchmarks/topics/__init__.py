"""A module here has `rows(figures)`, its targets, and may have `PEERS`, by the names of their timings."""
