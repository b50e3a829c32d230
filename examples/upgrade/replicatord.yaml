name: upgrade
source:
  url: mysql://replicatord@db1:3306/shop
  password_file: /etc/replicatord/password
target:
  url: mysql://replicatord@db2:3306
  password_file: /etc/replicatord/password
objects: [views, routines, triggers, events, accounts]
cutover:
  hook: /etc/replicatord/move-haproxy "$CUTOVER_SERVER"
