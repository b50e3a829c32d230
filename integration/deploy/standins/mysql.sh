#!/bin/bash
# Sets up an empty data directory on a server without TCP, and then runs mysqld with the arguments.
set -eu
shopt -s nullglob
server=(mysqld --no-defaults --datadir=/var/lib/mysql --lc-messages-dir=/opt/mysql/share/mysql "$@")
if [ ! -d /var/lib/mysql/mysql ]; then
  "${server[@]}" --initialize-insecure
  "${server[@]}" --daemonize --skip-networking --socket=/tmp/setup.sock --log-error=/tmp/setup.log
  client=(--no-defaults --user=root --socket=/tmp/setup.sock)
  mysql "${client[@]}" <<<"SET sql_log_bin=0;
    ALTER USER root@localhost IDENTIFIED BY '${MYSQL_ROOT_PASSWORD:-}';
    CREATE USER root@'%' IDENTIFIED BY '${MYSQL_ROOT_PASSWORD:-}';
    GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
    ${MYSQL_USER:+CREATE USER \`$MYSQL_USER\` IDENTIFIED BY \"$MYSQL_PASSWORD\";}"
  for script in /docker-entrypoint-initdb.d/*.sql; do
    MYSQL_PWD=${MYSQL_ROOT_PASSWORD:-} mysql "${client[@]}" <"$script"
  done
  MYSQL_PWD=${MYSQL_ROOT_PASSWORD:-} mysqladmin "${client[@]}" shutdown
fi
exec "${server[@]}"
