"""What ortcfg keeps on disk to start faster. All of it can be deleted at any time."""
