# A mirror, and a history of one table.
name: audit
source:
  url: ${SOURCE_URL}
target:
  url: ${TARGET_URL}
tables:
  - shop.*
  - from: shop.orders
    to: audit.orders
    mode: cdc_append
