# One tenant's rows, on their way to a server of their own.
name: tenant-7
source:
  url: mysql://repl@db1:3306/saas
target:
  url: mysql://apply@db2:3306
tables:
  - from: saas.*
    where: tenant_id = 7
  - from: saas.tenants
    where: id = 7
cutover:
  fence_command: ./tenant-account LOCK
  unfence_command: ./tenant-account UNLOCK
