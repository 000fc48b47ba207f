"""Print the variable TOKEN of the program that has started this sandbox."""

WEAK_OPTIONS = "--env TOKEN"
WEAK_CONTAINER = {"variables": ["TOKEN"]}
