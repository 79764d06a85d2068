"""What a job needs to run unattended: the registry, the promotion rule and cache pruning."""
