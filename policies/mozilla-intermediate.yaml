format: 1
name: mozilla-intermediate
description: Mozilla's intermediate configuration, from before TLSRef.
source: Mozilla's recommended configurations 5.7, as tabulated in the TLS Compliance
  Dataset by Riccardo Germenia, Salvatore Manfredi and Alessandro Tomasi (github.com/stfbk/tls-compliance-dataset,
  CC BY 4.0), branch ACN, commit dfc842b, May 2025
versions:
- TLS 1.2
- TLS 1.3
cipher_suites:
- TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
- TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384
- TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256
- TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
- TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
- TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
- TLS_DHE_RSA_WITH_CHACHA20_POLY1305_SHA256
- TLS_DHE_RSA_WITH_AES_128_GCM_SHA256
- TLS_DHE_RSA_WITH_AES_256_GCM_SHA384
- TLS_AES_128_GCM_SHA256
- TLS_AES_256_GCM_SHA384
- TLS_CHACHA20_POLY1305_SHA256
groups:
  only:
  - secp256r1
  - secp384r1
  - ffdhe2048
  - x25519
  remove: [secp224r1, secp521r1, sect233k1, sect283k1, sect409k1, sect571k1, sect233r1,
    sect283r1, sect409r1, sect571r1, ffdhe3072, ffdhe4096, ffdhe6144, ffdhe8192, brainpoolP256r1,
    brainpoolP384r1, brainpoolP512r1, x448, brainpoolP256r1tls13, brainpoolP384r1tls13,
    brainpoolP512r1tls13]
