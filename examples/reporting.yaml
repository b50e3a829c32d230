# A reporting copy without secret columns.
name: reporting
source:
  url: ${SOURCE_URL}
target:
  url: ${TARGET_URL}
tables:
  - from: shop.*
    to: reports.*
  - from: shop.people
    to: reports.customers
    exclude_columns: [password_hash]
    rename: {name: full_name}
