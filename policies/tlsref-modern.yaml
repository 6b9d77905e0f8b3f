format: 1
name: tlsref-modern
description: TLSRef's modern configuration.
source: TLSRef guidelines 6.0 (github.com/tlsref/data, MPL-2.0)
versions:
- TLS 1.3
cipher_suites:
- TLS_AES_128_GCM_SHA256
- TLS_AES_256_GCM_SHA384
- TLS_CHACHA20_POLY1305_SHA256
groups:
- X25519MLKEM768
- x25519
- secp256r1
- secp384r1
