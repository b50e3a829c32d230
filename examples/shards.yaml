# Shards on two servers, merged into one table.
target:
  url: ${TARGET_URL}
tables:
  - from: shop.orders*
    to: warehouse.orders
    merge: true
pipelines:
  - name: east
    source:
      url: ${SOURCE_URL}
  - name: west
    source:
      url: ${OTHER_SOURCE_URL}
