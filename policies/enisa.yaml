format: 1
name: enisa
description: ENISA's recommended mechanisms (European Union).
source: ENISA's guideline (edition not stated), as tabulated in the TLS Compliance Dataset by
  Riccardo Germenia, Salvatore Manfredi and Alessandro Tomasi (github.com/stfbk/tls-compliance-dataset,
  CC BY 4.0), branch ACN, commit dfc842b, May 2025
versions:
- TLS 1.3
cipher_suites:
- TLS_AES_128_GCM_SHA256
- TLS_AES_256_GCM_SHA384
- TLS_AES_128_CCM_SHA256
groups:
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
