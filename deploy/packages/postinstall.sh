#!/bin/sh
# A first install starts nothing, since no servers are named yet. An upgrade restarts what runs.
set -e
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart replicatord-relay.service replicatord.service
fi
