# An archive that keeps the orders which the source deletes, with the time of each deletion.
name: archive
source:
  url: ${SOURCE_URL}
target:
  url: ${TARGET_URL}
tables:
  - from: shop.orders
    to: archive.orders
    deletes: mark
