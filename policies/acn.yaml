format: 1
name: acn
description: ACN's recommended profile (Italy).
source: 'Linee guida funzioni crittografiche: TLS, February 2025, as tabulated in
  the TLS Compliance Dataset by Riccardo Germenia, Salvatore Manfredi and Alessandro
  Tomasi (github.com/stfbk/tls-compliance-dataset, CC BY 4.0), branch ACN, commit
  dfc842b, May 2025'
versions:
  only:
  - TLS 1.3
  remove: [SSL 2.0, SSL 3.0, TLS 1.0, TLS 1.1, TLS 1.2]
cipher_suites:
- TLS_AES_128_GCM_SHA256
- TLS_AES_256_GCM_SHA384
- TLS_CHACHA20_POLY1305_SHA256
- TLS_AES_128_CCM_SHA256
groups:
- secp256r1
- secp384r1
- secp521r1
- ffdhe2048
- ffdhe3072
- ffdhe4096
- ffdhe6144
- ffdhe8192
- x25519
- x448
