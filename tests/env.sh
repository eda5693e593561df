# shellcheck shell=bash
# Where tests/setup puts the tools that it installs, and the checks put what they fetch.
export TESTSIFT_TOOLS=${TESTSIFT_TOOLS:-$HOME/.cache/testsift-tests}
