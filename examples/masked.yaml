# A copy for development, with pseudonyms in place of personal data. A column that is not listed stays out, even a new one.
name: masked
source:
  url: ${SOURCE_URL}
target:
  url: ${TARGET_URL}
mask_key: ${MASK_KEY}
tables:
  - from: shop.people
    to: masked.people
    columns: [id, name, email, phone]
    mask: {name: redact, email: email, phone: {keep_last: 2}}
  - from: shop.orders
    to: masked.orders
