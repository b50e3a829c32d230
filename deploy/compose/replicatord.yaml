name: shop
# The servers sign their own certificates, so TLS encrypts here but does not verify.
source:
  url: mysql://repl@source/shop?ssl-mode=required
  relay: mysql://repl@relay:3307?ssl-mode=disabled
target:
  url: mysql://apply@target?ssl-mode=required
verify_every: 1m
listen: :9469
