format: 1
name: bsi-2026
description: bsi, plus the hybrids and the end dates of its 2026 edition.
source: BSI TR-02102-2 (2026-01), from second-hand summaries; not checked against its text
extends: bsi
versions:
  remove:
    - {names: TLS 1.2, after: 2031-12-31}
cipher_suites:
  remove:
    - {names: static-dh, after: 2026-12-31}
    - {names: dhe, after: 2029-12-31}
    - {names: cbc, unless: encrypt_then_mac}
groups:
  add: [hybrid]
  remove:
    - {names: classical, after: 2031-12-31}
