#!/bin/sh
# This runs at an upgrade too. For a removal, dpkg says "remove" and rpm "0".
set -e
case "$1" in remove | 0)
  if [ -d /run/systemd/system ]; then
    systemctl disable --now replicatord.service replicatord-relay.service
  fi
esac
