"""botgate beside its peers. Contestants take turns within one run, so compare ratios, not times."""
