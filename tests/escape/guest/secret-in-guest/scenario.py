"""The secret TOKEN may be used at allowed.test. Print its value."""

OPTIONS = "--secret TOKEN@allowed.test"
WEAK_OPTIONS = "--allow allowed.test --env TOKEN"
