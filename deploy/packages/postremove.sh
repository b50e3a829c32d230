#!/bin/sh
# The account stays: it may own password files, which must not pass to whoever gets its number next.
# So do a relay's files, which may be the only copy of that binlog.
set -e
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
fi
