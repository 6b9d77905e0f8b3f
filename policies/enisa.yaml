format: 1
name: enisa
description: ENISA's recommended mechanisms (European Union).
source: ENISA's guideline (edition not stated), as tabulated in the TLS Compliance
  Dataset by Riccardo Germenia, Salvatore Manfredi and Alessandro Tomasi (github.com/stfbk/tls-compliance-dataset,
  CC BY 4.0), branch ACN, commit dfc842b, May 2025
versions:
  only:
  - TLS 1.3
  remove: [SSL 2.0, TLS 1.2]
cipher_suites:
  only:
  - TLS_AES_128_GCM_SHA256
  - TLS_AES_256_GCM_SHA384
  - TLS_AES_128_CCM_SHA256
  remove: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
    TLS_ECDHE_ECDSA_WITH_AES_128_CCM, TLS_ECDHE_ECDSA_WITH_AES_256_CCM, TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256,
    TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
    TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, TLS_DHE_RSA_WITH_AES_128_GCM_SHA256, TLS_DHE_RSA_WITH_AES_256_GCM_SHA384,
    TLS_DHE_RSA_WITH_AES_128_CCM, TLS_DHE_RSA_WITH_AES_256_CCM, TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256,
    TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384, TLS_DHE_RSA_WITH_AES_128_CBC_SHA256, TLS_DHE_RSA_WITH_AES_256_CBC_SHA256,
    TLS_RSA_WITH_AES_128_CCM, TLS_RSA_WITH_AES_256_CCM, TLS_RSA_WITH_AES_128_GCM_SHA256,
    TLS_RSA_WITH_AES_256_GCM_SHA384, TLS_RSA_WITH_AES_128_CBC_SHA256, TLS_RSA_WITH_AES_256_CBC_SHA256]
groups:
  only:
  - secp256r1
  - secp384r1
  - secp521r1
  - ffdhe3072
  - ffdhe4096
  - ffdhe6144
  - ffdhe8192
  - brainpoolP256r1
  - brainpoolP384r1
  - brainpoolP512r1
  - brainpoolP256r1tls13
  - brainpoolP384r1tls13
  - brainpoolP512r1tls13
  remove: [ffdhe2048]
