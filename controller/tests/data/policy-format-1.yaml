# Uses every key of format 1. Every later release must read it with the same meaning: never edit it.
format: 1
name: every-key
description: A stored policy of format 1.
source: The tests of tlsgate
extends: baseline
versions:
  - TLSv1.3
  - {names: 1.2, until: 2190-12-31}
cipher_suites:
  add:
    - {names: [DHE-RSA-AES128-SHA256], needs: encrypt_then_mac}
  require: forward-secret
  remove:
    - 0xC013
    - {names: TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, unless: encrypt_then_mac}
    - {names: TLS_DHE_RSA_WITH_AES_128_GCM_SHA256, after: 2180-06-30}
groups: {only: [P-256, X25519, hybrid, ffdhe3072, 0x4138]}
min_dh_bits: 3072
block:
  extends: baseline
  versions: [drafts]
  cipher_suites: [static-dh]
  groups:
    add: [secp224r1]
    remove: [secp192r1]
  min_dh_bits: 1024
undetermined: allow
exceptions:
  - server: [192.0.2.7, "2001:db8::/32"]
    client: [10.1.0.0/16, "fd00::/8"]
    port: [443, 8443]
    vlan: 20
    waive: [version, cipher_suite]
    reason: Payroll, until its replacement
    expires: 2170-03-31
  - client: 10.9.9.9
    reason: The scanner
    expires: 2175-01-01T12:00:00+02:00
enforce_on:
  clients: [10.1.0.0/16]
  vlans: [20, 30]
handshakes_per_second: 200
