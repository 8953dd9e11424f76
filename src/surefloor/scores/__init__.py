"""A fit on a score, stage by stage: sample, ranking, gate, groups and evidence."""
