# dist.sh sets the variables, and runs nfpm at the top of the repository.
name: replicatord
version: ${VERSION}
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: database
description: |-
  Exact, always-on copy of MySQL or MariaDB tables
  replicatord copies chosen tables to a target server and follows the source's
  binlog. It keeps its position on the target, and nothing on this host.
  Its optional relay keeps the binlog, for longer than the source does.
umask: 0o022
contents:
  - {src: "${BINARY}", dst: /usr/bin/replicatord, expand: true}
  - {src: deploy/systemd/replicatord.service, dst: /usr/lib/systemd/system/replicatord.service}
  - {src: deploy/systemd/replicatord-relay.service, dst: /usr/lib/systemd/system/replicatord-relay.service}
  # The directory guards the passwords, so that a file made with any editor is safe.
  - {type: dir, dst: /etc/replicatord, file_info: {mode: 0o750, group: replicatord}}
  - {src: deploy/packages/replicatord.yaml, dst: /etc/replicatord/replicatord.yaml, type: config|noreplace}
  - {src: deploy/packages/relay.env, dst: /etc/replicatord/relay.env, type: config|noreplace}
  - {src: cmd/replicatord/completion/replicatord.bash, dst: /usr/share/bash-completion/completions/replicatord}
  - {src: cmd/replicatord/completion/replicatord.fish, dst: /usr/share/fish/vendor_completions.d/replicatord.fish}
  - {src: cmd/replicatord/completion/replicatord.zsh, dst: /usr/share/zsh/vendor-completions/_replicatord, packager: deb}
  - {src: cmd/replicatord/completion/replicatord.zsh, dst: /usr/share/zsh/site-functions/_replicatord, packager: rpm}
  - {type: dir, dst: /usr/share/replicatord}
  - {src: deploy/prometheus/alerts.yml, dst: /usr/share/replicatord/alerts.yml}
  - {src: deploy/grafana/dashboard.json, dst: /usr/share/replicatord/dashboard.json}
  - {src: docs, dst: /usr/share/doc/replicatord, type: tree}
scripts:
  preinstall: deploy/packages/preinstall.sh
  postinstall: deploy/packages/postinstall.sh
  preremove: deploy/packages/preremove.sh
  postremove: deploy/packages/postremove.sh
deb:
  predepends: [passwd]
rpm:
  buildhost: localhost
overrides:
  rpm:
    depends: [/usr/sbin/useradd]
