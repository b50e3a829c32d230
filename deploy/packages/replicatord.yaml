# Name the two servers, put each password into its file, and then:
#
#   replicatord check --config /etc/replicatord/replicatord.yaml
#   systemctl enable --now replicatord
#
# Only root and the group replicatord can enter this directory.
# The same file on a second host makes a standby.
name: default
source:
  # TLS is verified. For a private CA, add ?ssl-ca=/etc/replicatord/ca.pem
  url: mysql://repl@source.example:3306/shop
  password_file: /etc/replicatord/source.password
  # With replicatord-relay.service on this host:
  # relay: mysql://repl@127.0.0.1:3307
target:
  url: mysql://apply@target.example:3306
  password_file: /etc/replicatord/target.password

# Without these, all tables of the source URL's database are copied.
# tables: [shop.*, crm.people]
# exclude: [shop.tmp_*]

# Metrics, probes and the status page.
listen: 127.0.0.1:9469
