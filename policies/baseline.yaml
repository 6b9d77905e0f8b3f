format: 1
name: baseline
description: Rejects only what is broken. Newer and unknown values pass.
source: tlsgate's default
versions:
  remove: [SSL 2.0, SSL 3.0, TLS 1.0, TLS 1.1]
cipher_suites:
  remove: [unencrypted, export, anonymous, RC2, RC4, DES, 3DES]
groups:
  # Curves under 224 bits. A server's own DH prime must match ffdhe2048, the smallest named one.
  remove: [small]
