#!/bin/sh
# Installs the system libraries that Qt's wheels leave out, or prints the command that would.
set -eu
[ "$(uname)" = Linux ] || exit 0

wanted="libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 libxkbcommon-x11-0
libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0 libxcb-shape0
libpulse0 fonts-dejavu-core"

if ! command -v dpkg-query >/dev/null; then
    echo "If the window does not open, install your system's versions of:" $wanted >&2
    exit 0
fi

missing=""
for package in $wanted; do
    # Newer releases add t64 to some names.
    dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null |
        grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

command="apt-get update && apt-get install -y --no-install-recommends$missing"
if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive sh -c "$command"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$command"
else
    printf 'Qt needs some system libraries. Install them, then run make again:\n\n' >&2
    printf "    sudo sh -c '%s'\n\n" "$command" >&2
    exit 1
fi
