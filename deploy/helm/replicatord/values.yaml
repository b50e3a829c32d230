# docs/kubernetes.md explains each value.

image:
  # Build the image, push it to a registry of yours, and name that here.
  repository: replicatord
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# Each is a Deployment, or with `load` a CronJob. It takes any key of defaults.
#
#   - name: shop
#     config:
#       source: {url: "mysql://repl@db1/shop"}
#       target: {url: "mysql://apply@db2"}
#     secrets:
#       source: {password: {name: shop-db, key: source}}
#       target: {password: {name: shop-db, key: target}}
pipelines: []

# A pipeline's own maps are merged into these. Its lists replace these, and its null removes a key.
defaults:
  # replicatord's configuration file, without passwords.
  config:
    memory: 256MiB
  # For source, target and relay: password and ca as {name, key}, and clientCertificate as the {name} of a TLS Secret.
  secrets: {}
  # One leads, and the others stand by.
  replicas: 2
  # With required, two instances never share a node, and one that has no node of its own stays pending.
  antiAffinity: preferred
  # The container gets config.memory and this, which is for the largest row and the largest compressed transaction.
  extraMemory: 128MiB
  # Any but memory.
  resources:
    requests:
      cpu: 100m
  env: []
  podAnnotations: {}
  podLabels: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  serviceAccountName: ""

# Each is a StatefulSet of binlog servers for one source. It takes any key of relayDefaults.
# A pipeline reads one if it has the key relay, with that one's name.
#
#   - name: db1
#     source: mysql://repl@db1
#     storage: {size: 200Gi}
#     secrets:
#       source: {password: {name: shop-db, key: source}}
#       serve: {certificate: {name: relay-tls}, ca: {name: relay-tls, key: ca.crt}}
relays: []

# A relay's own keys are merged into these, as a pipeline's are into defaults.
relayDefaults:
  # Each has a volume and an address of its own, and either will do.
  replicas: 2
  # The size of each volume, which has no default, and its className.
  storage: {}
  retention: 7d
  # A relay needs secrets.serve.certificate, unless this lets all of the source's rows cross the network in the clear.
  withoutTLS: false
  # For a source that encrypts its binlog. Give it a class of encrypted volumes.
  acceptPlainFiles: false
  antiAffinity: preferred
  # The container's request and limit. A relay holds the largest event of the binlog whole.
  memory: 512MiB
  resources:
    requests:
      cpu: 100m
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    # It lets the relay write its volume. By default the kubelet would open every file to the group at each start.
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault

# These two need the Prometheus Operator. Its selectors may ask for labels.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
