"""What the Snakefile and its scripts need besides the stages themselves."""
