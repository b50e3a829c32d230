# One tenant's rows, on their way to a server of their own.
name: tenant-7
source:
  url: ${SOURCE_URL}
target:
  url: ${TARGET_URL}
tables:
  - from: saas.*
    where: tenant_id = 7
  - from: saas.tenants
    where: id = 7
cutover:
  fence_command: ./route-tenant.sh 7 closed "$CUTOVER_HOST" "$CUTOVER_PORT"
  unfence_command: ./route-tenant.sh 7 open "$CUTOVER_HOST" "$CUTOVER_PORT"
