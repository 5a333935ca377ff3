#!/bin/sh
# Adds the bundle that holds this script to your applications menu. --remove takes it out again.
set -eu
here=$(cd "$(dirname "$0")" && pwd -P)
share=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$share/applications/casr-studio.desktop
icon=$share/icons/hicolor/scalable/apps/casr-studio.svg

case $* in
"") ;;
--remove)
    rm -f "$entry" "$icon"
    echo "CASR Studio is no longer in the menu. Your projects are untouched."
    exit
    ;;
*)
    echo "usage: $0 [--remove]" >&2
    exit 2
    ;;
esac

case $here in *[\"\`\$\\%=]*)
    printf '%s\n' "error: a menu cannot start a program whose path holds \" \` \$ \\ % or =. Move $here." >&2
    exit 1
    ;;
esac

mkdir -p "${entry%/*}" "${icon%/*}"
cp "$here/casr-studio.svg" "$icon"
{
    grep -v '^Exec=' "$here/casr-studio.desktop"
    printf 'Exec="%s/casr-studio" %%F\n' "$here"
} >"$entry"
echo "CASR Studio is in the menu. If you move this folder, run this script again."
